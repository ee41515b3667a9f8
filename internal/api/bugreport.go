package api

import "time"

// BugReport is what `clawrun report` gathers. It has no secrets, and the home directory is ~ in it.
type BugReport struct {
	Time     time.Time `json:"time"`
	Versions Versions  `json:"versions"`
	Root     bool      `json:"root"`
	Checks   []Finding `json:"checks"`
	Log      []string  `json:"log"` // Log has the daemon's latest lines, oldest first.
}

// Versions are those of clawrun and of what it works with. A program that is missing has none.
type Versions struct {
	Clawrun    string `json:"clawrun"`
	Go         string `json:"go"`
	Containerd string `json:"containerd"`
	Kernel     string `json:"kernel"`
	System     string `json:"system"`
	Bash       string `json:"bash"`
	Git        string `json:"git"`
}
