// Package format is the group of packages that read and edit other programs' formats.
// They decide nothing, and they treat all input as untrusted.
//
//   - contact tells the services among what a command connected to, and names what no rollback undoes there.
//   - dbimage describes a database's content and the changes to it, and dburl reads its address.
//   - dbrows compares a table's rows at two moments.
//   - docker reads the settings of Docker's command line, and an engine's list of containers.
//   - dotenv reads .env files, shows them with placeholders, and keeps their real values through an edit.
//   - exchange collects the HTTP requests of a command, and tells the writes among them.
//   - fileedit works out what a call of an agent's edit tool makes of a file.
//   - gitchange says what happened to a git repository in terms of branches, commits and stashes.
//   - gitconfig parses git's configuration files without running git.
//   - json5 edits JSON and JSON5 in place, and keeps comments and layout.
//   - keyboard reads a terminal's input as the messages that a person has typed.
//   - overlayfs tells the entries of an overlay's upper directory apart.
//   - screen follows the modes that a program's output turns on in a terminal.
//   - shadow drops from an overlay's lasting layer what the host has changed since.
//   - shellparse finds the simple commands in a line of shell.
//   - sqlite reads rows from a database file, its log and its journal, without SQLite.
//   - sshconfig finds the Include lines in ssh's configuration.
//
// Any process may run them. The group may import only base.
package format
