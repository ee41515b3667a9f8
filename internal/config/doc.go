// Package config is the group of packages that say where things are and what the user has set.
//
//   - statedir names the files and directories in which clawrun keeps its state.
//   - settings reads settings.toml, which says how much history to keep, and where records go.
//   - workspace chooses the directory that a command may change.
//   - session stores what an agent's hooks leave for its commands, such as the current run.
//   - unread keeps the reasons for rejections, and the outcomes of sudo, until an agent has read them.
//
// Both the clients and the daemon run them. The group may import format and base.
package config
