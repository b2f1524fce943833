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
    command=${call#*\"command\"}
    for word in approve void override redact allow?gate allow?secret 'calibrate*human' sync --sign cancel \
        '--pr[!a-z]' 'retry*gate'; do
        case $command in
        *swarm*$word* | *ledger*$word*) deed="may approve, sign, void, override, redact, calibrate, cancel or publish" ;;
        esac
    done
fi

if [ -n "$deed" ]; then
    printf '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask", '
    printf '"permissionDecisionReason": "This swarm command %s. Only a person may decide that."}}\n' "$deed"
fi
