---
# The first task replaces this with the desired state.
desired: "{{ undef('The role preflight has not run. Do not skip the tag preflight.') }}"  # noqa: var-naming
