package devices

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const reachesDisk = "can read and write a disk directly, hidden files included, and none of that can be undone"

// waysOut lists the character devices that lead out of the sandbox, worst first. A pattern matches a name below /dev, or a directory there.
var waysOut = []struct {
	effect string
	names  []string
}{
	{"can read and change the memory of the whole machine", []string{"mem", "kmem", "port", "snapshot", "cpu", "vfio", "iommu", "dax*"}},
	{reachesDisk, []string{"sg[0-9]*", "bsg", "nvme*", "ng[0-9]*", "mtd*", "ubi*", "loop-control", "mapper", "btrfs-control", "zfs", "st[0-9]*", "nst[0-9]*"}},
	{"can type into the user's windows", []string{"uinput", "uhid"}},
	{"can record what the user types, passwords included", []string{"input", "usbmon*"}},
	{"can read and write the machine's terminals", []string{"console", "tty[0-9]*", "vcs*", "hvc*"}},
	{"can see the user's screen", []string{"fb[0-9]*"}},
	{"can use the user's security key or keyboard", []string{"hidraw*", "usb"}},
	{"can take over a USB device, such as a disk, a phone or a security key", []string{"bus"}},
	{"can watch through the camera", []string{"video*", "media*", "v4l*"}},
	{"can listen through the microphone", []string{"snd", "dsp*", "audio*"}},
	{"can use the keys in the machine's TPM", []string{"tpm*"}},
	{"can restart the machine, or change its firmware's settings", []string{"watchdog*", "ipmi*", "mei*", "nvram"}},
	{"can reach other machines past the network's rules", []string{"infiniband", "vsock", "vhost-vsock", "tap[0-9]*"}},
}

// WayOut returns what a command could do outside the sandbox with a device or a directory of them, or "" if nothing is known.
func (m Machine) WayOut(name string) string {
	var names []string
	for _, node := range m.nodes(name) {
		var stat unix.Stat_t
		if unix.Stat(node, &stat) != nil {
			continue
		} else if stat.Mode&unix.S_IFMT == unix.S_IFBLK {
			return reachesDisk
		}
		names = append(names, strings.TrimPrefix(node, m.Dev+"/"), m.kernelName(stat.Rdev))
	}
	return effectOf(names)
}

// kernelName returns the name that the kernel gives a character device, whatever its file is called.
func (m Machine) kernelName(number uint64) string {
	event, _ := os.ReadFile(fmt.Sprintf("%s/dev/char/%d:%d/uevent", m.Sys, unix.Major(number), unix.Minor(number)))
	if found := regexp.MustCompile(`(?m)^DEVNAME=(.*)`).FindSubmatch(event); found != nil {
		return string(found[1])
	}
	return ""
}

func effectOf(names []string) string {
	for _, kind := range waysOut {
		for _, name := range names {
			first, _, _ := strings.Cut(name, "/")
			if slices.ContainsFunc(kind.names, func(pattern string) bool {
				matches, _ := path.Match(pattern, first)
				return matches
			}) {
				return kind.effect
			}
		}
	}
	return ""
}
