#!/bin/sh
# A PreToolUse hook: reads the tool call as JSON, and answers "ask" if its command needs a person's decision.
# It uses sh and awk alone, since neither `swarm` (think of uvx), Python nor Node need be on the PATH.

call=
while IFS= read -r line || [ -n "$line" ]; do call=$call$line; done

case $0 in
*[/\\]*) here=${0%[/\\]*} ;;
*) here=. ;;
esac

if ! deed=$(printf '%s\n' "$call" | LC_ALL=C awk -f "$here/ask-first.awk" 2>/dev/null); then
    # Without awk, a needless question is better than a missed one.
    case ${call#*\"command\"} in
    *swarm*approve* | *swarm*void* | *swarm*override* | *ledger*approve* | *ledger*void* | *ledger*override* | \
        *swarm*redact* | *ledger*redact* | *swarm*allow?gate* | *ledger*allow?gate* | \
        *swarm*allow?secret* | *ledger*allow?secret* | *swarm*calibrate*human* | *ledger*calibrate*human*)
        deed="may approve, void, override, redact or calibrate" ;;
    esac
fi

if [ -n "$deed" ]; then
    printf '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask", '
    printf '"permissionDecisionReason": "This swarm command %s. Only a person may decide that."}}\n' "$deed"
fi
