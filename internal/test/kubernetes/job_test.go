//go:build guest

package kubernetes

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/test/guest"
)

const (
	manifest = "../../../docs/examples/job.yaml"
	bucket   = "file:///bucket"
	// The bucket is a directory of the node, which is all that the tests add to the manifest.
	addBucket = `{"op": "add", "path": "/spec/template/spec/volumes/-", "value": {"name": "bucket", "hostPath": {"path": "/srv/bucket"}}},
		{"op": "add", "path": "/spec/template/spec/containers/0/volumeMounts/-", "value": {"name": "bucket", "mountPath": "/bucket"}}`
	// The first pod's agent ends by itself, and the second's stays in a command.
	task = `"$SHELL" -c '{ echo "made in $HOSTNAME"; cat ~/.aws/credentials; } >first'
		[ "$JOB_COMPLETION_INDEX" = 0 ] || "$SHELL" -c 'echo unfinished >second; echo waiting; sleep 3600'`
)

func TestKubernetes(t *testing.T) {
	c := startCluster(t)
	t.Log(c.kubectl(t, "version"), "\n", c.onNode(t, "uname -r; containerd --version; runc --version"))
	c.kubectl(t, "create", "secret", "generic", "bucket", "--from-literal=credentials=decoy-key")
	c.kubectl(t, "create", "configmap", "agents", "--from-literal=BUCKET="+bucket, "--from-literal=TASK="+task)
	t.Run("job", c.testJob)
	t.Run("ctr", c.testCtr)
	t.Run("privilege", c.testPrivilege)
}

// testJob applies the manifest, lets one pod finish, and deletes the other in the middle of a command.
func (c cluster) testJob(t *testing.T) {
	c.apply(t, "agents")
	finished, deleted := c.pod(t, "agents", 0), c.pod(t, "agents", 1)
	if status := c.exitStatus(t, finished); status != "0" {
		t.Fatalf("%s ended with %s:\n%s", finished, status, c.log(finished))
	}
	await(t, "the second command", func() bool { return strings.Contains(c.log(deleted), "stdout F waiting") })
	c.kubectl(t, "delete", "pod", deleted)
	c.kubectl(t, "delete", "job", "agents")

	read := c.reader(t)
	for _, pod := range []string{finished, deleted} {
		if diff := read(pod, ">first"); !strings.Contains(diff, "+made in "+pod) || strings.Contains(diff, "decoy-key") {
			t.Errorf("the first diff of %s lacks its name, or has the bucket's key:\n%s", pod, diff)
		}
	}
	if diff := read(deleted, ">second"); !strings.Contains(diff, "+unfinished") {
		t.Errorf("the diff of the command that was cut off:\n%s", diff)
	}
}

// testCtr runs the image with containerd alone.
func (c cluster) testCtr(t *testing.T) {
	c.onNode(t, guest.Suite+"/ctr.sh "+bucket+` sh -c '"$SHELL" -c "echo by ctr >third"'`)
	if diff := c.reader(t)("by-ctr", ">third"); !strings.Contains(diff, "+by ctr") {
		t.Errorf("the diff:\n%s", diff)
	}
}

// testPrivilege shows that no command runs once any of the manifest's three exceptions is taken away.
func (c cluster) testPrivilege(t *testing.T) {
	for name, change := range map[string]string{
		"seccomp":  `seccompProfile/type", "value": "RuntimeDefault"`,
		"apparmor": `appArmorProfile/type", "value": "RuntimeDefault"`,
		"proc":     `procMount", "value": "Default"`,
	} {
		c.apply(t, name, `{"op": "replace", "path": "/spec/template/spec/containers/0/securityContext/`+change+`}`,
			`{"op": "replace", "path": "/spec/completions", "value": 1}`)
		pod := c.pod(t, name, 0)
		status, log := c.exitStatus(t, pod), c.log(pod)
		if t.Logf("with the default for %s:\n%s", name, log); status != "125" {
			t.Errorf("the pod ended with %s", status)
		}
	}
}

func (c cluster) apply(t *testing.T, name string, changes ...string) {
	t.Helper()
	changes = append(changes, addBucket, fmt.Sprintf(`{"op": "replace", "path": "/metadata/name", "value": %q}`, name))
	apply := c.command("apply", "-f", "-")
	apply.Stdin = strings.NewReader(c.kubectl(t, "patch", "--local", "-f", manifest, "--type", "json", "-o", "json", "-p", "["+strings.Join(changes, ",")+"]"))
	output(t, apply)
}

func (c cluster) pod(t *testing.T, job string, index int) (name string) {
	t.Helper()
	labels := fmt.Sprintf("job-name=%s,batch.kubernetes.io/job-completion-index=%d", job, index)
	await(t, "a pod of "+job, func() bool {
		name = c.kubectl(t, "get", "pods", "-l", labels, "-o", "jsonpath={.items[*].metadata.name}")
		return name != ""
	})
	return name
}

func (c cluster) exitStatus(t *testing.T, pod string) (status string) {
	t.Helper()
	await(t, "the end of "+pod, func() bool {
		status = c.kubectl(t, "get", "pod", pod, "-o", "jsonpath={.status.containerStatuses[*].state.terminated.exitCode}")
		return status != ""
	})
	return status
}

// log reads the node's own file, since the API server has no route to the kubelet.
func (c cluster) log(pod string) string {
	text, _ := c.node.Login("root", "cat /var/log/pods/default_"+pod+"_*/agent/0.log").Output()
	return string(text)
}

// reader copies the bucket to the host and verifies it. The result gives the diff of a device's command.
func (c cluster) reader(t *testing.T) func(device, command string) string {
	t.Helper()
	dir := t.TempDir()
	unpack := exec.Command("tar", "-xC", dir)
	unpack.Stdin = strings.NewReader(c.onNode(t, "tar -cC /srv bucket"))
	output(t, unpack)
	clawrun := func(args ...string) string {
		command := exec.Command(*files+"/bin/clawrun", append(args, "--from", "file://"+dir+"/bucket")...)
		command.Dir, command.Env = dir, []string{"HOME=" + dir, "CLAWRUN_HOME=" + dir + "/state", "PATH=" + os.Getenv("PATH")}
		return output(t, command)
	}
	t.Log(clawrun("fsck"), "\n", clawrun("log"))
	return func(device, command string) string {
		var operations []api.Operation
		if err := json.Unmarshal([]byte(clawrun("log", "--json", "--device", device)), &operations); err != nil {
			t.Fatal(err)
		}
		for _, op := range operations {
			if strings.Contains(strings.Join(op.Argv, " "), command) && !strings.Contains(strings.Join(op.Argv, " "), "$SHELL") {
				return clawrun("diff", op.ID)
			}
		}
		t.Fatalf("%s has no operation with %q", device, command)
		return ""
	}
}
