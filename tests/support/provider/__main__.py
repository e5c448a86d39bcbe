"""OpenTofu's plugin protocol, and how a change is planned."""

import json
import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import msgpack
from tf.gen import grpc_controller_pb2, grpc_controller_pb2_grpc, tfplugin_pb2_grpc
from tf.gen import tfplugin_pb2 as protocol

from .resources import KINDS, Refused
from .schema import RESOURCES, Block

UNKNOWN = msgpack.ExtType(0, b"\0")


def described(fields):
    block = protocol.Schema.Block()
    for name, each in fields.items():
        if isinstance(each, Block):
            block.block_types.add(type_name=name, block=described(each.fields), nesting="LIST")
        else:
            kind = json.dumps(each.type).encode()
            block.attributes.add(
                name=name, type=kind, required=each.required, optional=not each.required, computed=each.computed
            )
    return block


def whole(fields, value):
    """With every field of the schema, and no other."""
    return {
        name: [whole(each.fields, item) for item in value.get(name) or ()]
        if isinstance(each, Block)
        else value.get(name)
        for name, each in fields.items()
    }


def planned(fields, config, prior, replacing, path=()):
    result = {}
    for name, each in fields.items():
        wanted, had = config[name], prior and prior[name]
        if isinstance(each, Block):
            result[name] = [
                planned(each.fields, item, had[at] if had and at < len(had) else None, replacing, (*path, name, at))
                for at, item in enumerate(wanted)
            ]
            replaces = each.replaces and prior and len(had) != len(wanted)
        else:
            kept = (had if prior else UNKNOWN) if each.computed and each.default is None else each.default
            result[name] = kept if wanted is None else wanted
            has_shrunk = prior and path[:1] == ("disk",) and name == "size" and result[name] < had
            replaces = has_shrunk or (each.replaces and prior and (result[name] or None) != (had or None))
            if prior and not result[name] and not had:  # to the real provider, null and empty are the same
                result[name] = had
        if replaces:
            replacing.append((*path, name))
    return result


def unpacked(value):
    return msgpack.unpackb(value.msgpack)


def packed(kind, value):
    return {"msgpack": msgpack.packb(value and whole(RESOURCES[kind], value))}


class Provider(tfplugin_pb2_grpc.ProviderServicer):
    def GetProviderSchema(self, request, _):
        schemas = {name: protocol.Schema(block=described(fields)) for name, fields in RESOURCES.items()}
        return protocol.GetProviderSchema.Response(
            provider={"block": {}}, resource_schemas=schemas, server_capabilities={"get_provider_schema_optional": True}
        )

    def ValidateProviderConfig(self, request, _):
        return protocol.ValidateProviderConfig.Response()

    def ConfigureProvider(self, request, _):
        return protocol.ConfigureProvider.Response()

    def ValidateResourceConfig(self, request, _):
        parts = unpacked(request.config).get("initialization")
        names = parts[0]["dns"] if isinstance(parts, list) and parts else []
        is_empty = isinstance(names, list) and names and names[0]["servers"] == []
        return protocol.ValidateResourceConfig.Response(diagnostics=errors("servers needs 1 item") if is_empty else [])

    def UpgradeResourceState(self, request, _):
        state = packed(request.type_name, json.loads(request.raw_state.json))
        return protocol.UpgradeResourceState.Response(upgraded_state=state)

    def ImportResourceState(self, request, _):
        state = packed(request.type_name, KINDS[request.type_name].named(request.id))
        return protocol.ImportResourceState.Response(
            imported_resources=[{"type_name": request.type_name, "state": state}]
        )

    def ReadResource(self, request, _):
        try:
            state = KINDS[request.type_name].read(unpacked(request.current_state))
        except Refused as refusal:
            return protocol.ReadResource.Response(new_state=request.current_state, diagnostics=errors(refusal))
        return protocol.ReadResource.Response(new_state=packed(request.type_name, state))

    def PlanResourceChange(self, request, _):
        config, replacing = unpacked(request.config), []
        state = config and planned(RESOURCES[request.type_name], config, unpacked(request.prior_state), replacing)
        steps = [
            [{"element_key_int" if isinstance(step, int) else "attribute_name": step} for step in path]
            for path in replacing
        ]
        return protocol.PlanResourceChange.Response(
            planned_state=packed(request.type_name, state),
            requires_replace=[{"steps": each} for each in steps],
            legacy_type_system=True,
        )

    def ApplyResourceChange(self, request, _):
        kind, old = KINDS[request.type_name], unpacked(request.prior_state)
        new = msgpack.unpackb(request.planned_state.msgpack, ext_hook=lambda *_: None)
        try:
            if new is None:
                kind.delete(old)
            else:
                kind.update(old, new) if old else kind.create(new)
            state = packed(request.type_name, new and kind.read(new))
        except Refused as refusal:
            return protocol.ApplyResourceChange.Response(new_state=request.prior_state, diagnostics=errors(refusal))
        return protocol.ApplyResourceChange.Response(new_state=state, legacy_type_system=True)


def errors(message):
    return [{"severity": "ERROR", "summary": str(message)}]


class Controller(grpc_controller_pb2_grpc.GRPCControllerServicer):
    is_done = threading.Event()

    def Shutdown(self, request, _):
        self.is_done.set()
        return grpc_controller_pb2.Empty()


server = grpc.server(ThreadPoolExecutor(10))
tfplugin_pb2_grpc.add_ProviderServicer_to_server(Provider(), server)
grpc_controller_pb2_grpc.add_GRPCControllerServicer_to_server(Controller(), server)
with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
    server.add_insecure_port(f"unix://{folder}/socket")
    server.start()
    print(f"1|6|unix|{folder}/socket|grpc", flush=True)
    Controller.is_done.wait(600)
os._exit(0)
