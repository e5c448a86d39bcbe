"""All that we use of Hermes' internals, in one table. Code in Hermes' interpreter reaches a name as `api.NAME`.

A row has the modules that may hold its names, as they move between releases, and then the names:
    name            a function, class or value, or `Class.member`
    .name           what only the source shows: an attribute of instances, a hook, a folder. Its module is a prefix
    name?           one that only some releases have. It is None on the others
A row of monkey patches also says why no public hook of Hermes does the job. Beyond that, hooks are only for plugins
that the config enables, and Hermes skips a hook or a middleware that raises.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, reduce
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from hermesctl.base.errors import Incompatible

_AGENT = "run_agent agent.agent_init agent."
_CALLS = "agent.chat_completion_helpers"
_SIDE = "agent.auxiliary_client"
_ADAPTERS = "gateway.platforms.base"
_MCP = " ".join(f"tools.mcp_tool{part}" for part in ("", "_discovery", "_lifecycle", "_schema", "_config"))
_SCHEDULER = "cron.scheduler cron.scheduler_prompt cron.scheduler_delivery cron.scheduler_preflight"
_GUARD = "tools.approval tools.approval_detection tools.approval_context tools.approval_floors"
_NO_HOOK = "No hook fires there."
_SPARES_WORK = "No hook or setting spares this work."

# By part: what is lost without it, and its rows. A name that several parts use stands under those that can stop a run.
# fmt: off
TABLE: dict[str, tuple[str, list[tuple[str, ...]]]] = {
    "gate": ("who gets in is not checked", [
        ("hermes_cli.env_loader", "load_hermes_dotenv"),
        ("hermes_cli.config", "ensure_hermes_home?", "No hook keeps the reading of a config from making folders."),
        ("hermes_cli.gateway_multiplex_mode", "resolve_multiplex_mode?"),
        ("hermes_cli.profiles", "profiles_to_serve"),
        ("gateway.config", "load_gateway_config"),
        ("gateway.run", "GatewayRunner._create_adapter GatewayRunner._handle_message"),
        ("gateway.run", "GatewayRunner._is_user_authorized _reload_runtime_env_preserving_config_authority"),
        ("gateway.pairing", "PairingStore._load_json PairingStore._approved_path ._dir"),
        ("gateway.pairing", "._lock? ._profile? ._approved_cache?"),
        ("gateway.session", "SessionSource"),
        ("gateway.slash_access", "policy_from_extra"),
        ("plugins.platforms.telegram.adapter", "._is_user_authorized_from_message?"),
        ("plugins.platforms.telegram.adapter", "._telegram_allowed_chats ._telegram_guest_mode"),
        ("gateway.platforms.", "._is_dm_intake_allowed? ._is_group_allowed? ._access_policy?"),
    ]),
    "webhook": ("webhooks cannot be turned on", [  # where they are on, the gate fails without these
        ("gateway.platforms.webhook", "._routes ._reload_dynamic_routes"),
    ]),
    "one_home": ("the bots of other profiles would start", [
        ("hermes_cli.profiles", "profiles_to_serve", _NO_HOOK),
    ]),
    "declared_models": ("a chat could go to a provider that is not declared", [
        (_SIDE, "_resolve_task_provider_model _read_main_provider _normalize_vision_provider"),
        (_SIDE, "_get_provider_chain _resolve_api_key_provider _resolve_strict_vision_backend", _NO_HOOK),
        ("agent.secret_scope", "build_profile_secret_scope", _NO_HOOK),
        ("hermes_cli.managed_scope", "load_managed_env"),
        ("providers.__init__ providers.", ".model-providers"),  # the folder from which every process loads our guard
    ]),
    "tools": ("the tools of each platform are not checked", [
        ("gateway.config", "load_gateway_config"),
        ("gateway.run", "_load_gateway_config GatewayRunner._get_proxy_url"),
        (_ADAPTERS, "_media_delivery_allowed_roots _media_delivery_recency_seconds validate_media_delivery_path"),
        ("hermes_cli.plugins", "get_plugin_manager ._plugins"),
        ("hermes_cli.tools_config", "_get_platform_tools"),
        ("model_tools", "get_tool_definitions"),
        ("tools.registry", "registry"),
        ("hermes_cli.config", "load_config"),
        ("gateway.run_startup", "GatewayStartupMixin._register_config_hooks?"),
        ("cron.executions", "adopt_claimed_execution?", "On 0.21, a job's own process registers no shell hook."),
        ("tools.url_safety", "is_safe_url"),
        ("toolsets", "resolve_toolset"),
    ]),
    "release": ("the config, as Hermes reads it, is not checked", [
        ("hermes_cli.config", "load_config DEFAULT_CONFIG _known_top_level_keys _KNOWN_ROOT_KEYS"),
        ("hermes_cli.tools_config", "_get_plugin_toolset_keys"),
        ("hermes_cli.toolset_validation", "parse_platform_toolsets_value?"),
        ("gateway.config", "Platform"),
        ("pm.extras", "ANCHORS? available?"),
        ("tools.approval", "is_approval_bypass_active"),
        ("tools.environments.local", "_sanitize_subprocess_env"),
        ("tools.lazy_deps", "LAZY_DEPS? is_available?"),
        ("tools.mcp_tool_schema", "matches_name_filter?"),
        ("toolsets", "TOOLSETS"),
    ]),
    "chat_files": ("guests would not be kept to the files of their own chat", [
        ("hermes_cli.config", "load_config"),
        ("gateway.session_context", "get_session_env .HERMES_SESSION_CHAT_ID"),
        (_SCHEDULER, "_deliver_result", _NO_HOOK),
        ("tools.vision_tools", ".vision_analyze .image_url .video_analyze .video_url"),
        (_ADAPTERS, "validate_media_delivery_path", _NO_HOOK),
        (_ADAPTERS, "BasePlatformAdapter.handle_message", "`pre_gateway_dispatch` does not enclose the turn."),
        ("tools.registry", "ToolRegistry.dispatch", "A plugin's `dispatch_tool` passes the tools' hooks by."),
    ]),
    "household": ("a household's reminders and speech would not be kept to the chat", [
        ("cron.jobs", "list_jobs update_job"),
        ("gateway.session_context", "get_session_env .HERMES_SESSION_PLATFORM .HERMES_SESSION_USER_ID"),
        ("hermes_cli.tools_config", "_get_platform_tools", "No hook gives a platform one of Hermes' own toolsets."),
        ("tools.registry", "ToolRegistry.dispatch", "As for the chat's files."),
    ]),
    "spend": ("a spend cap would not hold", [
        (_AGENT, "._session_db ._persist_disabled ._fallback_chain ._fallback_index ._cached_system_prompt"),
        (_AGENT, ".session_total_tokens .session_api_calls"),
        ("hermes_cli.auth", "PROVIDER_REGISTRY"),
        ("hermes_state", "SessionDB.record_auxiliary_usage"),
        ("agent.aux_accounting", "_EXCLUDED_TASKS _accounting"),
        ("agent.background_review", "_record_review_usage_to_parent?"),
        ("agent.model_metadata", "estimate_request_tokens_rough"),
        ("agent.usage_pricing", "PricingEntry CanonicalUsage normalize_usage estimate_usage_cost"),
        ("agent.usage_pricing", "get_pricing_entry", _NO_HOOK),
        ("agent.aux_accounting", "record_aux_usage", "`post_auxiliary_call` is not in 0.19.0."),
        ("agent.conversation_loop", "run_conversation", "No hook can word the answer of a turn that has failed."),
        (_CALLS, "interruptible_api_call interruptible_streaming_api_call",
            "The middleware `llm_execution` cannot send a turn on to a fallback, and 0.22 has calls that pass it by."),
        (_CALLS, "handle_max_iterations", "Its call passes `llm_execution` by."),
        (_SIDE, "_build_call_kwargs", "`pre_auxiliary_call` is not in 0.19.0."),
        ("agent.prompt_cache_lifecycle.warmer", "PromptCacheWarmer._send", "No hook for it is known."),
    ]),
    "job_caps": ("the caps of cron jobs would not hold", [
        ("cron.jobs", "get_job"),
        ("cron.scheduler cron.", ".cron_{job_id}_"),  # how the id of a run's session begins
        ("hermes_cli.plugins", "PluginContext.register_hook .pre_tool_call .subagent_start"),
    ]),
    "persona": ("the declared persona would not be in effect, and open chats would keep an outdated prompt", [
        (_AGENT, ".load_soul_identity .skip_context_files"),
        ("hermes_cli.config", "load_config"),
        ("agent.prompt_builder run_agent", "load_soul_md", "A hook can only add to the prompt."),
        ("agent.conversation_loop", "_stored_prompt_matches_runtime", _NO_HOOK),
    ]),
    "actions": ("the action log would miss what the agent does", [
        (_AGENT, "._user_id .session_cost_status"),
        ("agent.conversation_loop", "run_conversation", "No hook fires at the end of a turn that has failed."),
        ("agent.usage_pricing", "CanonicalUsage estimate_usage_cost"),
        ("cron.jobs", "get_job"),
        ("cron.scheduler_script cron.scheduler", "_run_job_script_with_claim_heartbeat", _NO_HOOK),
        ("gateway.session_context", "get_session_env .HERMES_SESSION_USER_ID"),
        ("hermes_cli.plugins", "PluginContext.register_hook PluginContext.register_middleware PluginManifest"),
        ("hermes_cli.plugins", "get_plugin_manager ._hooks ._middleware"),
        ("hermes_cli.plugins", ".post_tool_call .post_approval_response .subagent_start .post_api_request"),
        ("hermes_cli.middleware", ".tool_execution"),
    ]),
    "traffic": ("the health check would miss turns and messages", [
        (_AGENT, "._fallback_activated ._primary_runtime"),
        ("agent.error_classifier", "classify_api_error"),
        ("agent.context_compressor", "call_llm", "No hook can move a summary to a free model."),
        ("agent.conversation_loop", "run_conversation", "`post_llm_call` does not fire for a turn that has failed."),
        (_CALLS, "interruptible_api_call interruptible_streaming_api_call", "As for the spend cap."),
        (_ADAPTERS, "BasePlatformAdapter.__init__ BasePlatformAdapter.send", "No hook says whether a reply was sent."),
        (_ADAPTERS, "BasePlatformAdapter.handle_message", "`pre_gateway_dispatch` does not enclose the reply."),
        ("gateway.run", "GatewayRunner._is_user_authorized", "No hook says who was refused."),
        ("plugins.platforms.discord.adapter", "._is_allowed_user", "It refuses before any hook."),
        ("gateway.run", "GatewayRunner._run_agent", "`agent:end` does not say that no turn began."),
        ("gateway.shutdown_watchdog", "write_loop_heartbeat", _NO_HOOK),
        ("tools.process_registry", "restart_safe_gateway_child_argv?", "A job's own process loads no gateway hook."),
    ]),
    "chat_pins": ("a new primary would not release the chats that /model has pinned", [
        ("gateway.run", "GatewayRunner._rehydrate_session_model_override GatewayRunner._handle_model_command",
            "The gateway holds the pins in memory, and no hook reaches them."),
        ("gateway.run gateway.", "._session_model_overrides ._pending_one_turn_model_restores"),
        ("gateway.session", "SessionStore.get_model_override SessionStore.set_model_override"),
        ("gateway.status", "is_gateway_runtime_lock_active"),
        ("hermes_cli.config", "read_raw_config"),
    ]),
    "telegram": ("Telegram's messages could be lost in a restart", [
        ("gateway.run", "_gateway_runner_ref ._draining ._running_agents"),
        ("gateway.run", "._startup_restore_in_progress ._startup_restore_tasks"),
        (_ADAPTERS, "._active_sessions"),
        ("plugins.platforms.telegram.adapter", "._app"),
        ("gateway.run", "GatewayRunner.stop GatewayRunner._drain_active_agents", "No hook can delay a stop."),
        ("telegram", "Bot.get_updates Bot.delete_webhook Bot.set_webhook", "The library polls, and has no hooks."),
        ("telegram.ext", "Application.process_update", "A hook comes after Hermes has joined updates into a message."),
    ]),
    "matrix": ("Matrix's messages could be lost in a restart", [
        ("plugins.platforms.matrix.adapter", "._startup_ts ._is_self_sender"),
        ("plugins.platforms.matrix.adapter", "._dispatch_sync", "Hermes drops old messages before any hook."),
    ]),
    "prompt": ("the prompt, memory and skills are not checked", [
        ("agent.prompt_builder", "build_context_files_prompt _get_context_file_max_chars"),
        ("agent.prompt_builder", "_parse_skill_file _skill_should_show"),
        ("agent.prompt_builder", "_scan_context_content _truncate_content", _NO_HOOK),
        ("agent.skill_utils", "get_all_skills_dirs iter_skill_index_files extract_skill_conditions"),
        ("agent.skill_utils", "get_disabled_skill_names PLATFORM_MAP"),
        ("tools.memory_tool", "load_on_disk_store MemoryStore._path_for MemoryStore._entries_for"),
        ("tools.memory_tool", "MemoryStore._char_count MemoryStore._char_limit MemoryStore._detect_external_drift"),
        ("tools.skill_manager_tool", "MAX_SKILL_CONTENT_CHARS"),
        ("tools.skills_tool", "skill_view"),
        ("tools.threat_patterns", "scan_for_threats"),
        ("run_agent", "AIAgent._build_system_prompt"),
        ("hermes_logging", "setup_logging?", "No hook keeps an agent from opening its logs."),
    ]),
    "tuning": ("numbers that Hermes replaces with its own are not named", [
        (_AGENT, ".context_compressor ._memory_store"),
        ("agent.model_metadata", "DEFAULT_FALLBACK_CONTEXT"),
        ("gateway.run", "GatewayRunner._load_ephemeral_system_prompt"),
        ("hermes_cli.commands", "GATEWAY_KNOWN_COMMANDS"),
    ]),
    "effective.skills": ("where each skill loads from is not checked", [
        ("agent.skill_utils", "get_project_skills_dirs?", _SPARES_WORK),
        ("agent.skill_bundles", "get_skill_bundles"),
        ("model_tools", "get_toolset_for_tool"),
    ]),
    "curator": ("skills that a job needs may be archived unannounced", [
        ("agent.curator", "apply_automatic_transitions is_enabled is_paused load_state get_interval_hours"),
        ("agent.curator", "_cron_referenced_skills", _SPARES_WORK),
        ("tools.skill_usage", "load_usage set_pinned"),
        ("tools.skill_usage", "is_external_only?", _SPARES_WORK),
        ("tools.skill_usage", "agent_created_report? curated_report? archive_skill set_state", _NO_HOOK),
        ("tools.skill_usage", "seed_record_if_missing reanchor_clock?", _NO_HOOK),
    ]),
    "files": ("files that Hermes never reads are not named", [
        ("agent.skill_utils", "parse_frontmatter is_excluded_skill_path"),
    ]),
    "jobs": ("cron jobs are not checked", [
        (_SCHEDULER, "_resolve_delivery_targets _is_known_delivery_platform _build_job_prompt"),
        ("cron.scheduler_preflight", "_preflight_check_skills?"),
        ("agent.skill_bundles", "resolve_bundle_command_key"),
        ("agent.skill_preprocessing", "run_inline_shell", "No hook keeps a skill's shell lines from running."),
        ("agent.skill_utils", "normalize_skill_lookup_name"),
        ("toolsets", "validate_toolset"),
        ("cron.scheduler_script cron.scheduler", "_run_job_script"),
        ("cron.jobs", "use_cron_store get_due_jobs advance_next_run claim_dispatch mark_job_run"),
        ("cron.jobs", "_hermes_now load_jobs save_jobs", "No hook moves the scheduler's clock or its store."),
        ("cron.occurrences", "completed_occurrence?", _SPARES_WORK),
    ]),
    "effective.jobs": ("cron jobs are not compared with their declaration", [
        ("cron.scheduler", "_resolve_cron_disabled_toolsets"),
    ]),
    "routes": ("the routes to models are not checked", [
        (_SIDE, "resolve_provider_client get_text_auxiliary_client _try_payment_fallback"),
        ("agent.client_lifecycle", "ClientLifecycleMixin._resolve_env_credentials?"),
        ("agent.client_lifecycle", "ClientLifecycleMixin._should_adopt_env_credentials?"),
        ("agent.secret_scope", "set_secret_scope reset_secret_scope"),
        ("cron.scheduler", "_load_credential_pool?"),
        ("agent.credential_pool", "get_pool_strategy STRATEGY_FILL_FIRST CredentialPool.entries"),
        ("agent.credential_pool", "CredentialPool.select", "No hook says which pool a key comes from."),
        ("hermes_cli.auth", "_file_lock _save_auth_store", "No hook keeps the reading of a pool from writing it."),
        ("hermes_cli.auth", "resolve_provider AuthError"),
        ("hermes_cli.fallback_config", "get_fallback_chain resolve_entry_api_key"),
        ("hermes_cli.models", "provider_model_ids fetch_api_models"),
        ("hermes_cli.runtime_provider", "resolve_runtime_provider"),
        ("tools.delegate_tool tools.delegate_tool_config", "_resolve_delegation_credentials"),
    ]),
    "effective.models": ("the models in effect are not checked", [
        ("gateway.run", "_resolve_gateway_model GatewayRunner._load_fallback_model"),
        ("hermes_cli.model_normalize", "normalize_model_for_provider _AGGREGATOR_PROVIDERS"),
        ("hermes_cli.runtime_provider", "resolve_requested_provider"),
    ]),
    "effective.timezone": ("the time zone is not checked", [
        ("hermes_time", "get_timezone reset_cache"),
    ]),
    "effective.platforms": ("the settings of platforms are not checked", [
        ("gateway.platforms._shared", "extra_or_secret?"),
    ]),
    "warnings": ("Hermes' own warnings are not passed on", [
        ("gateway.run", "_own_policy_open_startup_violation"),
        ("hermes_cli.security_audit_startup", "run_security_audit"),
        ("hermes_cli.security_advisories", "detect_compromised gateway_log_message"),
        ("hermes_cli.doctor", "run_doctor DOCTOR_CHECKS?"),
        ("hermes_cli.doctor_config", "_check_mcp_security? _check_config_drift? _check_xai_retirement?"),
        ("hermes_cli.config", "config_command"),
        ("hermes_cli.cron", "_cron_doctor_issues_for_job?"),
    ]),
    "effective.hooks": ("hooks are not checked", [
        ("agent.shell_hooks", "register_from_config iter_configured_hooks reset_for_tests ShellHookSpec"),
        ("agent.shell_hooks", "_make_callback _record_approval", "Nothing else registers a hook without effects."),
        ("agent.outbound_webhooks", "iter_configured_targets?"),
        ("gateway.hooks", "HookRegistry ._handlers"),
        ("hermes_cli.plugins", "VALID_HOOKS"),
        ("model_tools", "get_all_tool_names"),
        ("tools.tool_search tools.tool_search_catalog", "BRIDGE_TOOL_NAMES"),
        ("cron.scheduler", "._register_config_hooks?"),
    ]),
    "effective.plugins": ("plugins and memory providers are not checked", [
        ("hermes_cli.plugins", "discover_plugins get_plugin_context_engine"),
        ("plugins.memory", "find_provider_dir load_memory_provider"),
        ("plugins.context_engine", "load_context_engine"),
        ("plugins.cron_providers", "load_cron_scheduler"),
        ("agent.agent_init", "_select_context_engine?"),
    ]),
    "effective.approvals": ("the commands that need no approval are not checked", [
        (_GUARD, "load_permanent_allowlist _permanent_approved _command_matches_permanent_allowlist"),
        (_GUARD, "detect_dangerous_command DANGEROUS_PATTERNS _approval_key_aliases _REMOVED_PATTERN_KEY_ALIASES"),
        (_GUARD, "_get_cron_approval_mode _get_unattended_approval_mode?"),
    ]),
    "dependencies": ("the terminal and variables are not checked", [
        ("gateway.run", ".gateway:startup"),  # the event at which our hook reports the plugins
        ("tools.terminal_tool tools.terminal_tool_backends", "terminal_tool check_terminal_requirements"),
    ]),
    "mcp": ("MCP servers are not checked", [
        (_MCP, "discover_mcp_tools register_mcp_servers shutdown_mcp_servers get_mcp_status"),
        (_MCP, "_load_mcp_config _convert_mcp_schema _servers ._tools"),
    ]),
    "probe": ("models are not probed", [
        ("run_agent", "AIAgent._try_activate_fallback"),
        (_AGENT, "._memory_manager"),
        ("hermes_cli.plugins", "PluginContext.register_hook PluginManifest ._hooks"),
        ("agent.model_metadata", "MINIMUM_CONTEXT_LENGTH"),
        (_CALLS, "logger", "Only the log says why a fallback is passed over."),
        ("gateway.run", "_resolve_runtime_agent_kwargs GatewayRunner._resolve_turn_agent_config ._service_tier"),
        ("gateway.run", "GatewayRunner._load_service_tier GatewayRunner._load_provider_routing"),
        ("gateway.run", "GatewayRunner._load_ephemeral_system_prompt GatewayRunner._load_prefill_messages"),
        ("gateway.run", "GatewayRunner._load_reasoning_config"),
        ("run_agent", "AIAgent._execute_tool_calls", "If a hook failed, the tool would run."),
        ("run_agent", "AIAgent._restore_primary_runtime", "No hook keeps a turn on a fallback."),
        ("run_agent", "AIAgent._cleanup_task_resources AIAgent._build_system_prompt", _SPARES_WORK),
        ("agent.model_metadata", "get_model_context_length", _SPARES_WORK),
        ("agent.prompt_builder", "_probe_remote_backend?", "No hook keeps the prompt from starting a sandbox."),
        ("agent.ssl_guard", "verify_ca_bundle_with_fallback?", _SPARES_WORK),
        ("model_tools", "_resolve_active_context_length?", _SPARES_WORK),
        ("tools.env_probe", "get_environment_probe_line", _SPARES_WORK),
        ("tools.registry", "discover_builtin_tools?", _SPARES_WORK),
    ]),
    "alerts": ("no alert reaches a home channel, and bots' tokens are not checked", [
        ("gateway.outbound.send tools.send_message_tool", "send_message_tool"),
        ("gateway.config", "HomeChannel?"),
        ("gateway.config", "GatewayConfig.get_home_channel?", _NO_HOOK),
        (_ADAPTERS, "proxy_kwargs_for_bot"),
        ("agent.ssl_verify", "install_truststore?"),
    ]),
    "cron": ("cron jobs cannot be changed", [
        ("cron.jobs", "_jobs_lock load_jobs save_jobs list_jobs parse_schedule compute_next_run"),
        ("cron.jobs", "create_job update_job remove_job pause_job resume_job"),
        ("cron.jobs", "_compute_provider_model_snapshots?", _NO_HOOK),
    ]),
    "start": ("a stopped agent cannot be kept from going on with its work", [
        ("gateway.session", "SessionStore.list_sessions SessionStore.clear_resume_pending"),
        ("gateway.session", "SessionStore.load_transcript SessionStore.suspend_session"),
        ("hermes_cli.goals", "GoalManager"),
        ("hermes_cli.loops", "LoopManager?"),
        ("hermes_cli.heartbeat", "HeartbeatManager?"),
        ("hermes_cli.kanban_db_boards hermes_cli.kanban_db", "list_boards"),
        ("hermes_cli.kanban_db_connect hermes_cli.kanban_db", "connect_closing"),
        ("hermes_cli.kanban_db", "kanban_db_path list_tasks block_task"),
    ]),
    "home": ("the config cannot be migrated, a brain linked or a history restored", [
        ("hermes_cli.config", "migrate_config"),
        ("hermes_cli.default_soul", "DEFAULT_SOUL_MD is_legacy_template_soul"),
        ("hermes_state hermes_state_common", "SCHEMA_VERSION"),
        ("tools.skills_sync", "sync_skills _get_bundled_dir"),
    ]),
}
# fmt: on

# Where one of these packages is not installed, nothing is lost with its names. Hermes 0.23 has the first.
_OPTIONAL_PACKAGES = ("agent.prompt_cache_lifecycle", "telegram")
# Those that every call to a model imports. A release may lack any.
MODULES_OF_A_CALL = (
    *(f"agent.{name}" for name in ("agent_init", "conversation_loop", "turn_finalizer", "chat_completion_helpers")),
    *(f"agent.{name}" for name in ("agent_runtime_helpers", "anthropic_adapter", "models_dev", "transports")),
    *("hermes_cli.runtime_provider", "hermes_cli.models", "httpcore", "openai.resources.chat", "unittest.mock"),
)


class Missing(Incompatible):
    """This release of Hermes lacks a name of the table."""


class Use(NamedTuple):
    part: str
    modules: list[str]
    name: str
    is_optional: bool
    why_patched: str

    def __str__(self) -> str:
        return f"{self.modules[0]}.{self.name.removeprefix('.')}"

    def error(self) -> Missing:
        return Missing(in_words(self.part, [str(self)]))

    def find(self) -> Any:
        """Return the function, class or value, or None. An attribute of instances is true if the source has it."""
        if self.name.startswith("."):
            paths = (path for module in self.modules for path in root().glob(f"{module.replace('.', '/')}*.py"))
            return any(re.search(rf"\b{self.name[1:]}\b", path.read_text(errors="replace")) for path in paths) or None
        with suppress(AttributeError):
            return reduce(getattr, self.name.split("."), self.module())
        return None

    def module(self) -> ModuleType | None:
        """Return the first of the modules that has the name."""
        for name in self.modules:
            with suppress(ImportError):
                if hasattr(module := import_module(name), self.name.partition(".")[0]):
                    return module
        return None

    def is_needed(self) -> bool:
        packages = (name for name in _OPTIONAL_PACKAGES if self.modules[0].startswith(name))
        return not self.is_optional and all(map(find_spec, packages))


USES = [
    Use(part, modules.split(), name.removesuffix("?"), name.endswith("?"), "".join(why))
    for part, (_, rows) in TABLE.items()
    for modules, names, *why in rows
    for name in names.split()
]
# A member also makes its class known. The first row of a name counts.
BY_NAME = {
    name: use._replace(name=name) for use in reversed(USES) for name in (use.name, use.name.partition(".")[0]) if name
}


def __getattr__(name: str) -> Any:
    if not (use := BY_NAME.get(name)):
        raise AttributeError(f"The table has no {name}.")
    if (module := use.module()) is None and not use.is_optional:
        raise use.error()
    return getattr(module, name, None)


def replace(**functions: Callable[..., Any]) -> None:
    """Put these functions in the place of Hermes' own, for the rest of a process of ours."""
    for name, function in functions.items():
        if __getattr__(name):
            setattr(BY_NAME[name].module(), name, function)


@contextmanager
def replaced(**functions: Callable[..., Any]) -> Iterator[None]:
    """Put these functions in the place of Hermes' own, and then put Hermes' back for the later parts."""
    originals = {name: __getattr__(name) for name in functions}
    replace(**functions)
    try:
        yield
    finally:
        replace(**originals)


def in_words(part: str, names: list[str]) -> str:
    return f"This Hermes release has no {' and no '.join(names)}, so {TABLE[part][0]}."


def as_missing(error: BaseException) -> BaseException:
    """Return a Missing for an AttributeError that is about a private member in the table, or else the same error."""
    if isinstance(error, AttributeError) and error.obj is not None and str(error.name).startswith("_"):
        return next((use.error() for use in USES if use.name.endswith(f".{error.name}")), error)
    return error


@cache
def root() -> Path:
    """Return the folder that has Hermes' packages."""
    return Path(str(import_module("hermes_cli").__file__)).parents[1]
