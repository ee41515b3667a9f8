#!/bin/sh
# Gemini CLI starts its commands, hooks and MCP servers with the first bash on its PATH.
# Scripts, hooks and servers stay in its own task, and any other line is a command.
if [ "$1" != -c ] || { [ -z "$GEMINI_CLI_IN_SHELL" ] && [ -n "$GEMINI_SESSION_ID$GEMINI_CLI" ]; }; then
	exec /bin/bash "$@"
fi
exec /.clawrun/shell/bash "$@"
