package loss

import (
	"iter"
	"path"
	"slices"
	"strings"

	"clawrun/internal/policy/filedata"
	"clawrun/internal/policy/intent"
	"clawrun/snapshot"
)

// heir is a file that the command has written, to which lost content may have moved.
type heir struct {
	name string
	// read returns the content, or nil, and the size of the file before the command, which is 0 for a new one.
	read func() (content snapshot.Content, earlier int64)
}

// heirs yields the likeliest first.
type heirs = iter.Seq[heir]

func heirOf(effect snapshot.Effect) heir {
	return heir{effect.Path, func() (snapshot.Content, int64) {
		if filedata.IsFile(effect.Before) {
			return effect.After, effect.Before.Size()
		}
		return effect.After, 0
	}}
}

// Writing notes that a live command is about to write a file, so that a later removal can count as a move or a compression.
func (c *Case) Writing(absolute string) {
	const most = 4096
	name, earlier := c.relative(absolute), int64(0)
	if strings.Contains(absolute, "/.git/") || !c.canInherit(name) {
		return
	}
	if content, exists := filedata.OnDisk(absolute); exists {
		earlier = content.Size()
	}
	if len(c.written) == most {
		c.written = c.written[1:]
	}
	c.written = append(c.written, heir{name, func() (snapshot.Content, int64) {
		c.relied = append(c.relied, absolute)
		content, _ := filedata.OnDisk(absolute)
		return content, earlier
	}})
}

// TakeHeirs returns the written files that were examined for lost content since it was last called.
// Once such a call has passed, they may hold the only copy of the user's work.
func (c *Case) TakeHeirs() (absolute []string) {
	absolute, c.relied = c.relied, nil
	return absolute
}

// liveHeirs yields what a live command has written, newest first. A file that is about to go is no heir of its own.
func (c *Case) liveHeirs(going string) heirs {
	return func(yield func(heir) bool) {
		for _, h := range slices.Backward(c.written) {
			if h.name != going && !yield(h) {
				return
			}
		}
	}
}

func (c *Case) canInherit(name string) bool { return !intent.IsAway(name) && !c.isRebuildable(name) }

var (
	compressedEndings = []string{".gz", ".xz", ".bz2", ".zst", ".lz4", ".lz", ".lzma", ".lzo", ".br", ".Z"}
	archiveEndings    = []string{".tar", ".tgz", ".txz", ".tbz2", ".tzst", ".zip"}
)

// uncompressed returns the name that a file has without its compression.
func uncompressed(name string) string {
	ending := path.Ext(name)
	if slices.Contains(compressedEndings, ending) {
		return strings.TrimSuffix(name, ending)
	} else if ending != ".tar" && ending != ".zip" && slices.Contains(archiveEndings, ending) {
		return strings.TrimSuffix(name, ending) + ".tar"
	}
	return name
}

// repacked reports whether the command has compressed, decompressed or archived a file. It goes by
// names, since the file may be of any size, and a live command's archive is still being written.
func (c *Case) repacked(name string, written heirs) bool {
	plain, archives := uncompressed(name), slices.ContainsFunc(c.Commands, movesToArchive)
	for h := range written {
		if other := uncompressed(h.name); h.name != name && (other == plain || archives && slices.Contains(archiveEndings, path.Ext(other))) {
			if content, _ := h.read(); content != nil && (content.Size() > 0 || other != plain) {
				return true
			}
		}
	}
	return false
}

func movesToArchive(argv []string) bool {
	return slices.ContainsFunc(argv[1:], func(word string) bool {
		return argv[0] == "tar" && word == "--remove-files" ||
			argv[0] == "zip" && (word == "--move" || strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, "m"))
	})
}

// livesOn reports whether the same command has put a file's content elsewhere.
func livesOn(name string, content snapshot.Content, written heirs) bool {
	const mostRead = 16
	var others []snapshot.Content
	looked, compared := 0, 0
	for h := range written {
		// A move to another filesystem is a copy, which keeps the name however many files there are.
		namesake := compared < mostRead && path.Base(h.name) == path.Base(name)
		if looked++; looked > mostRead && !namesake {
			continue
		}
		now, earlier := h.read()
		if now == nil {
			continue
		}
		if namesake && now.Size() == content.Size() {
			if compared++; filedata.Equal(content, now) {
				return true
			}
		}
		if looked <= mostRead && (h.name == name || earlier == 0 || now.Size()-earlier >= content.Size()/2) {
			others = append(others, now)
		}
	}
	if others == nil {
		return false
	}
	left := survive(content, others...)
	return !left.wiped && left.words > 0 && 4*left.lost <= left.words
}
