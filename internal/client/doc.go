// Package client talks to the daemon, and starts it when it is not running. While a
// command runs, it relays the terminal, the streams and the signals. Inside a sandboxed
// command, it sends its requests through the broker socket instead. It also shows the
// desktop notice of a hold, since only the caller has the user's session.
//
// It runs in the caller's process. Every command pays for its start, so it must link little.
// It may import broker, api, the public packages, config, format and base, and never daemon.
package client
