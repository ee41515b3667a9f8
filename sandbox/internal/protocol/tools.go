package protocol

// Tools is the daemon's own program inside a task, to which each of Setup.Tools is a link.
const Tools = Root + "/multicall"
