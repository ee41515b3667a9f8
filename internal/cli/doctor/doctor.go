// Package doctor checks what clawrun needs of a machine, and names the fix for what is missing.
package doctor

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/agent/setup"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/settings"
	"clawrun/internal/config/statedir"
	"clawrun/internal/daemon/server"
)

//go:embed apparmor
var appArmorProfile string

// AppArmor returns an AppArmor profile for this executable's path.
func AppArmor() (string, error) {
	self, err := os.Executable()
	profile := strings.Replace(appArmorProfile, "/usr/local/bin/clawrund", self, 1)
	// AppArmor 3 cannot parse the rule for user namespaces, and needs none.
	if safefs.FileType("/etc/apparmor.d/abi/3.0") != 0 && safefs.FileType("/etc/apparmor.d/abi/4.0") == 0 {
		profile = strings.NewReplacer("abi/4.0", "abi/3.0", "  userns,\n\n", "").Replace(profile)
	}
	return profile, err
}

type doctor struct {
	state     statedir.Dir
	workspace string
	bin       string
	findings  []api.Finding
}

func (d *doctor) note(check string, verdict api.Verdict, detail, fix string) {
	d.findings = append(d.findings, api.Finding{Check: check, Verdict: verdict, Detail: detail, Fix: fix})
}

// noteError records an error as a finding. The text after its last semicolon is the remedy.
func (d *doctor) noteError(check string, err error, detail string) (passed bool) {
	if err == nil {
		d.note(check, api.Passed, detail, "")
		return true
	}
	cause, fix := err.Error(), ""
	if at := strings.LastIndex(cause, "; "); at >= 0 {
		cause, fix = cause[:at], cause[at+2:]
	}
	d.note(check, api.Faulty, cause, fix)
	return false
}

// Check makes every check. workspace is that of the current directory, or "".
func Check(state statedir.Dir, workspace string) []api.Finding {
	self, _ := os.Executable() // On failure, the check reports the programs as missing.
	d := &doctor{state: state, workspace: workspace, bin: filepath.Dir(self)}
	passed := []bool{d.kernel(), d.noteError("user namespaces", server.TryUserNamespace(), "allowed"), d.helper(), d.runc(), d.filesystems(), d.diskSpace()}
	if slices.Contains(passed, false) {
		d.note("sandbox", api.Warned, "no command was tried, and so no overlay", "fix the above, and run `clawrun doctor` again")
	} else {
		d.sandbox()
	}
	d.pgDump()
	d.agents()
	return d.findings
}

func (d *doctor) kernel() bool {
	var names unix.Utsname
	var major, minor int
	err := unix.Uname(&names)
	release := unix.ByteSliceToString(names.Release[:])
	if _, unread := fmt.Sscanf(release, "%d.%d", &major, &minor); err != nil || unread != nil || major < 5 || major == 5 && minor < 19 {
		err = fmt.Errorf("this is Linux %s, and clawrun needs 5.19 or later; install a newer kernel (on Ubuntu 22.04: `sudo apt install linux-generic-hwe-22.04`)", release)
	}
	return d.noteError("kernel", err, "Linux "+release)
}

func (d *doctor) helper() bool {
	program := filepath.Join(d.bin, api.HelperProgram)
	err := unix.Access(program, unix.X_OK)
	if err != nil {
		err = fmt.Errorf("%s cannot be run (%w); run `make install` in clawrun's source, or copy it there with the other programs", program, err)
	}
	return d.noteError("helper", err, "at "+program)
}

func (d *doctor) runc() bool {
	program, err := exec.LookPath(filepath.Join(d.bin, "clawrun-runc"))
	if err != nil {
		program, err = exec.LookPath("runc")
	}
	var said []byte
	if err == nil {
		said, err = exec.Command(program, "--version").Output()
	}
	if err != nil {
		err = fmt.Errorf("neither %s/clawrun-runc nor a runc on PATH runs (%w); run `make install` in clawrun's source, or `sudo apt install runc`", d.bin, err)
	}
	version, _, _ := strings.Cut(string(said), "\n")
	return d.noteError("runc", err, version+", at "+program)
}

var filesystemNames = map[uint32]string{
	unix.EXT4_SUPER_MAGIC: "ext4", unix.XFS_SUPER_MAGIC: "XFS", unix.BTRFS_SUPER_MAGIC: "Btrfs", unix.TMPFS_MAGIC: "tmpfs", unix.F2FS_SUPER_MAGIC: "F2FS",
	unix.OVERLAYFS_SUPER_MAGIC: "an overlay", unix.NFS_SUPER_MAGIC: "NFS", unix.SMB2_SUPER_MAGIC: "SMB", unix.CIFS_SUPER_MAGIC: "SMB", unix.V9FS_MAGIC: "9p",
	unix.FUSE_SUPER_MAGIC: "FUSE", unix.MSDOS_SUPER_MAGIC: "FAT", unix.EXFAT_SUPER_MAGIC: "exFAT", unix.ECRYPTFS_SUPER_MAGIC: "eCryptfs",
}

func filesystemOf(dir string) (name string, volume unix.Statfs_t) {
	_ = unix.Statfs(dir, &volume) // The directory has just been used, so this does not fail.
	return cmp.Or(filesystemNames[uint32(volume.Type)], fmt.Sprintf("a filesystem of type %#x", volume.Type)), volume
}

// tryExchange tests an atomic exchange of two temporary files in a directory, and restores the directory's times.
func tryExchange(dir string) error {
	var stat unix.Stat_t
	a, b := filepath.Join(dir, safefs.TemporaryName()), filepath.Join(dir, safefs.TemporaryName())
	if err := unix.Stat(dir, &stat); err != nil {
		return err
	}
	defer func() {
		_, _, _ = os.Remove(a), os.Remove(b), unix.UtimesNano(dir, []unix.Timespec{stat.Atim, stat.Mtim})
	}()
	return cmp.Or(os.WriteFile(a, nil, 0o600), os.WriteFile(b, nil, 0o600), unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE))
}

func (d *doctor) filesystems() bool {
	_, err := d.state.Prepare()
	name, _ := filesystemOf(string(d.state))
	if err == nil {
		if err = tryExchange(d.state.Run()); err != nil {
			err = fmt.Errorf("%s is on %s, which cannot swap two files (%w); set CLAWRUN_HOME to a directory on ext4, XFS or Btrfs, with some space free", d.state, name, err)
		}
	}
	passed := err == nil
	if passed && name == "tmpfs" {
		d.note("filesystem", api.Warned, fmt.Sprintf("history, in %s, is on tmpfs, and ends with a reboot", d.state), "set CLAWRUN_HOME to a directory on a disk")
	} else {
		d.noteError("filesystem", err, fmt.Sprintf("history, in %s, is on %s", d.state, name))
	}
	if d.workspace != "" {
		name, _ = filesystemOf(d.workspace)
		if err = tryExchange(d.workspace); err != nil {
			err = fmt.Errorf("%s, on %s, cannot be written, or cannot swap two files (%w); keep the project in a directory of your own on a local disk", d.workspace, name, err)
		}
		d.noteError("workspace", err, d.workspace+" is on "+name)
	}
	return passed
}

func (d *doctor) diskSpace() bool {
	history, err := settings.Load(d.state.Settings())
	if err != nil {
		return d.noteError("settings", err, "")
	}
	_, volume := filesystemOf(string(d.state))
	free, reserve := int64(volume.Bavail)*volume.Bsize, history.ReserveOn(int64(volume.Blocks)*volume.Bsize)
	detail := fmt.Sprintf("%v free for history, of which %v is its reserve", settings.Size(free), settings.Size(reserve))
	const fix = "free some space on that disk, run `clawrun gc --older-than 1d`, or set CLAWRUN_HOME to a directory on another"
	switch {
	case volume.Blocks == 0:
		d.note("disk space", api.Warned, "the filesystem does not tell", "")
	case free <= reserve:
		d.note("disk space", api.Faulty, detail+", so no command can change anything", fix)
		return false
	case free < reserve+1<<30:
		d.note("disk space", api.Warned, detail+", so a large deletion would be refused", fix)
	default:
		d.note("disk space", api.Passed, detail, "")
	}
	return true
}

// sandbox checks confinement by running commands in a scratch workspace. A dry run works only on an overlay.
func (d *doctor) sandbox() {
	dir, err := os.MkdirTemp("", "clawrun-doctor-")
	if err != nil {
		d.noteError("sandbox", fmt.Errorf("%w; set TMPDIR to a directory that you can write", err), "")
		return
	}
	defer func() { _ = os.RemoveAll(dir) }()
	try := func(args ...string) error {
		command := exec.Command(filepath.Join(d.bin, "clawrun"), append([]string{"--workspace", dir}, args...)...)
		command.Dir = dir
		said, err := command.CombinedOutput()
		if err != nil {
			return errors.New(strings.TrimPrefix(cmp.Or(strings.TrimSpace(string(said)), err.Error()), "clawrun: "))
		}
		return nil
	}
	if !d.noteError("sandbox", try("-c", `test "$(</proc/1/comm)" = clawrun-init`), "a command ran in its own namespaces") {
		return
	}
	if !d.noteError("overlay", try("--dry-run", "-c", ":"), "a workspace can be staged") {
		last := &d.findings[len(d.findings)-1]
		last.Verdict, last.Detail = api.Warned, "every command is live, so no change can be held: "+strings.TrimPrefix(last.Detail, "the command did not run: ")
	}
}

func (d *doctor) agents() {
	for _, agent := range setup.Agents {
		switch s, fix := setup.StandingOf(d.state, agent), "run `clawrun setup "+agent+"`"; {
		case s.Problem != "":
			d.note(agent, api.Faulty, display.Harmless(s.Problem), fix)
		case s.SetUp:
			d.note(agent, api.Passed, "set up", "")
		case s.Installed:
			d.note(agent, api.Passed, "installed; start it with `clawrun agent "+agent+"`, or for an editor "+fix, "")
		default:
			d.note(agent, api.Absent, "not on PATH, and not set up", "")
		}
	}
	switch s, fix := setup.ServiceStanding(d.state), "run `clawrun setup openclaw --service`"; {
	case s.Problem != "":
		d.note("gateway", api.Faulty, display.Harmless(s.Problem), fix)
	case s.SetUp && s.Installed:
		d.note("gateway", api.Passed, "OpenClaw's service starts it with `clawrun agent`", "")
	case s.Installed:
		d.note("gateway", api.Warned, "OpenClaw's service starts it outside the sandbox", fix)
	}
}
