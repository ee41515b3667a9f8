package api

import (
	"strings"
	"time"
)

// Sync holds the arguments of `clawrun sync`. What is empty comes from the settings.
type Sync struct {
	URL, Device         string
	Anonymize, Contents *bool
}

// SyncStatusFile holds a SyncStatus as JSON, in the directory of each chain.
const SyncStatusFile = "status.json"

// SyncStatus says how far this machine's chain has reached a bucket.
type SyncStatus struct {
	URL string `json:"url"`
	// Device is the chain's ID, and Name is what the bucket calls this machine.
	Device     string `json:"device"`
	Name       string `json:"name"`
	Anonymized bool   `json:"anonymized"`
	// Records counts those in the chain, and Waiting those that the bucket lacks.
	Records int `json:"records"`
	Waiting int `json:"waiting"`
	// Synced is when a sync last succeeded, and Error says why the latest one did not.
	Synced time.Time `json:"synced,omitzero"`
	Error  string    `json:"error,omitempty"`
	// State is the chain's directory on this machine.
	State string `json:"state"`
}

// Synced is the outcome of a sync.
type Synced struct {
	SyncStatus
	Sent  int      `json:"sent"`
	Notes []string `json:"notes,omitempty"`
}

// SyncVariables returns those of an environment's variables that the daemon needs for its own syncs.
func SyncVariables(env []string) (needed []string) {
	for _, variable := range env {
		if SyncGroup(variable) != "" {
			needed = append(needed, variable)
		}
	}
	return needed
}

// SyncGroup names the variables that make sense only together with a NAME=VALUE, or returns "" if no sync needs it.
func SyncGroup(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	switch name {
	case "HOME", "PATH", "SSH_AUTH_SOCK", "SSL_CERT_FILE", "SSL_CERT_DIR":
		return name
	case "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy":
		return "proxy"
	}
	if strings.HasPrefix(name, "AWS_") {
		return "AWS"
	}
	return ""
}
