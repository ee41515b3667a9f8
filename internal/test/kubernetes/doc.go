// Package kubernetes tests the image and docs/examples/job.yaml on a real cluster. The control plane runs
// on the host's loopback, and the node is a guest machine. `make test-kubernetes` runs it.
package kubernetes
