#!/bin/sh
# Gemini CLI's sandbox for tools runs `bwrap --args FD -- PROGRAM`. Only its settings could turn that off, and they stay as they are.
if [ "$1 $3" != '--args --' ]; then
	echo "clawrun: bwrap cannot work inside \`clawrun agent\`; turn off security.toolSandboxing in Gemini CLI's settings" >&2
	exit 125
fi
shift 3
exec "$@" 8<&- 9<&-
