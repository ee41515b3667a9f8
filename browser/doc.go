// Package browser is the agent's own browser, and the narrow tools that use it. It runs in a
// task of its own, and that task is all that is ever ended: no process is found by its name or port.
//
// The daemon runs this package, except for Fetch, which runs in the sandbox. A client can
// import call (requests, their levels and results) without linking the rest. In internal:
//
//   - programs finds the browser's executable.
//   - cdp speaks the DevTools protocol.
//   - driver runs the tools in tabs, judges the pages' requests and saves downloads.
//   - console keeps a page's messages, uncaught errors and failed requests.
//   - web fetches and searches without a browser.
//   - bounds holds the tools' limits.
//   - relay forwards the debugging port and the X display.
//   - xproxy makes the browser an untrusted client of the X server.
//   - hostprocs reads the host's process list.
//
// Of the rest of the module, browser may import only sandbox and internal/base.
package browser
