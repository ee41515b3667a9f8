// Package command describes a process to start in the sandbox, and how it ended.
// It has no dependencies, so a client can use it without linking the runtime.
package command

import (
	"slices"
	"strings"
	"syscall"
)

// Paths inside every task.
const (
	OwnDir = "/run/clawrun"
	// InitPath is the command line of the first process.
	InitPath = OwnDir + "/init"
	// ToolsDir holds more names for that program.
	ToolsDir = OwnDir + "/tools"
	// PromptPath, followed by STATUS/LINE, is what a shell opens for writing after each command line.
	PromptPath = OwnDir + "/prompt/"
	// BrokerPath is the one socket that leads out.
	BrokerPath = OwnDir + "/control/desk.sock"
	// DeskPath is the released name of BrokerPath.
	//
	// Deprecated: Use BrokerPath.
	DeskPath = BrokerPath
)

// Spec is what a process would inherit from its caller in a plain shell.
type Spec struct {
	Program string // This is looked up in Env's PATH. If it is empty, Argv[0] is used.
	Argv    []string
	Env     []string
	Dir     string
	Umask   uint32
	Limits  []syscall.Rlimit // The index is the resource. Resources past the end keep the runtime's limits.
	Ignored []syscall.Signal
	Files   []File
	// Terminal is the state of the private terminal, if any file is one.
	Terminal *Terminal
}

// LookupEnv returns a variable's value, and whether it is set.
func (s *Spec) LookupEnv(name string) (string, bool) {
	for _, variable := range s.Env {
		if len(variable) > len(name) && variable[len(name)] == '=' && variable[:len(name)] == name {
			return variable[len(name)+1:], true
		}
	}
	return "", false
}

// Getenv returns a variable's value, or "".
func (s *Spec) Getenv(name string) string {
	value, _ := s.LookupEnv(name)
	return value
}

// Setenv sets a variable, in a copy of the environment.
func (s *Spec) Setenv(name, value string) {
	s.Env = append(slices.DeleteFunc(slices.Clone(s.Env), func(variable string) bool { return strings.HasPrefix(variable, name+"=") }), name+"="+value)
}

// Source says where a descriptor comes from.
type Source uint8

// The sources of a descriptor.
const (
	Passed      Source = iota // The file is the next of the descriptors sent with the Spec.
	Null                      // The file is the sandbox's /dev/null.
	OwnTerminal               // The file is the private terminal.
)

// File is one open descriptor of the process.
type File struct {
	FD     int
	Source Source
}

// Terminal is a terminal's modes and size.
type Terminal struct {
	Modes         Modes
	Rows, Columns uint16
}

// Modes is the part of termios that a pseudo-terminal honours.
type Modes struct {
	Input, Output, Control, Local uint32
	Characters                    [19]uint8
}

// Exit is how a command ended.
type Exit struct {
	// Code is its exit status as a shell gives it: 128+N after signal N, 126 if
	// it could not be executed, and 127 if it was not found.
	Code int
	// Problem says why it could not be started, for 126 and 127.
	Problem string
	// Ended names the processes that it left running, and that were then ended.
	Ended []string
	// Left names those that go on.
	Left []string
	// Quiescent means that its mounts are gone, so nothing can write through them.
	Quiescent bool
}
