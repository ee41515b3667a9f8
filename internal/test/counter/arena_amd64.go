package counter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// arena is the added memory of a process, which its forks share.
type arena struct {
	group   string
	program *program
	memory  *os.File
	// collected is what the counters held when they were last read.
	collected [maxPackages]uint64
}

func (t *Tracer) programOf(pid int) (*program, error) {
	var stat unix.Stat_t
	if err := unix.Stat(proc(pid, "exe"), &stat); err != nil {
		return nil, err
	}
	id := fileID{stat.Dev, stat.Ino}
	if p, known := t.programs[id]; known {
		return p, nil
	}
	p, err := loadProgram(proc(pid, "exe"))
	t.programs[id] = p
	return p, err
}

// arm sets a breakpoint at each counted function of a process.
func (t *Tracer) arm(pid int) error {
	p, err := t.programOf(pid)
	if t.threads[pid].program = p; p == nil {
		return err
	}
	return write(pid, p.start, p.armed)
}

func write(tid int, address uint64, code []byte) error {
	memory, err := os.OpenFile(proc(tid, "mem"), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = memory.WriteAt(code, int64(address))
	return errors.Join(err, memory.Close())
}

// atBreakpoint sends a thread on to the copy of the instruction at which it has stopped.
func (t *Tracer) atBreakpoint(tid int, th *thread) error {
	var regs unix.PtraceRegs
	if err := unix.PtraceGetRegs(tid, &regs); err != nil {
		return err
	}
	at := regs.Rip - 1
	if f := th.program.entries[at]; f != nil {
		if _, err := unix.PtracePeekData(tid, arenaAt, make([]byte, 8)); err != nil {
			if err := t.addArena(tid, th, regs); err != nil {
				return fmt.Errorf("add memory to the %s: %w", th.group, err)
			}
		}
		if err := t.install(tid, th.program, f); err != nil {
			return err
		}
	}
	if regs.Rip = th.program.moved[at]; regs.Rip == 0 {
		return fmt.Errorf("the %s stopped at %#x, where it has no breakpoint", th.group, at)
	}
	return unix.PtraceSetRegs(tid, &regs)
}

func (t *Tracer) install(tid int, p *program, f *function) error {
	if f.counting == nil {
		if err := p.translate(f, f.Name == t.SkipGoroutine); err != nil {
			return err
		}
	}
	if err := write(tid, f.copyAt, f.counting); err != nil {
		return err
	}
	return write(tid, f.Entry, f.patched)
}

// addArena has a stopped thread call mmap. The caller restores its registers.
func (t *Tracer) addArena(tid int, th *thread, regs unix.PtraceRegs) error {
	exit := th.program.table.LookupFunc("runtime.exit")
	call := exit.Entry + uint64(bytes.Index(th.program.code(exit), []byte{0x0f, 0x05})) // Any SYSCALL instruction will do.
	regs.Rip, regs.Rax, regs.Rdi, regs.Rsi, regs.R9 = call, unix.SYS_MMAP, arenaAt, arenaSize, 0
	regs.Rdx, regs.R10 = unix.PROT_READ|unix.PROT_WRITE|unix.PROT_EXEC, unix.MAP_SHARED|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE|unix.MAP_FIXED_NOREPLACE
	if err := unix.PtraceSetRegs(tid, &regs); err != nil {
		return err
	}
	for regs.Rip == call {
		var status unix.WaitStatus
		err := unix.PtraceSingleStep(tid)
		for again := err == nil; again; again = errors.Is(err, unix.EINTR) {
			_, err = unix.Wait4(tid, &status, unix.WALL, nil)
		}
		if err := errors.Join(err, unix.PtraceGetRegs(tid, &regs)); err != nil {
			return err
		}
		if signal := status.StopSignal(); signal != unix.SIGTRAP {
			defer unix.Syscall(unix.SYS_TKILL, uintptr(tid), uintptr(signal), 0) //nolint:errcheck // The signal came first, and is sent again to a thread that is there.
		}
	}
	if regs.Rax != arenaAt {
		return unix.Errno(-regs.Rax)
	}
	memory, err := os.Open(proc(tid, "mem"))
	if err != nil {
		return err
	}
	t.arenas = append(t.arenas, &arena{group: th.group, program: th.program, memory: memory})
	// This function is running already, so it never comes to its breakpoint.
	if f := th.program.table.LookupFunc(t.SkipGoroutine); f != nil {
		return t.install(tid, th.program, th.program.entries[f.Entry])
	}
	return nil
}

// collect adds to the counts what the counters have gained, and forgets the arenas that have gone.
func (t *Tracer) collect() {
	t.arenas = slices.DeleteFunc(t.arenas, func(a *arena) bool {
		counters := make([]byte, 8*len(a.program.packages))
		if _, err := a.memory.ReadAt(counters, countersAt); err != nil {
			_ = a.memory.Close() // It was only read.
			return true
		}
		for i, pkg := range a.program.packages {
			if now := binary.LittleEndian.Uint64(counters[8*i:]); now != a.collected[i] {
				t.countsOf(a.group).Instructions[pkg] += int(now - a.collected[i])
				a.collected[i] = now
			}
		}
		return false
	})
}

// skips reports whether a goroutine has marked itself as the one not to count.
func (t *Tracer) skips(group string, goroutine uint64) bool {
	return slices.ContainsFunc(t.arenas, func(a *arena) bool {
		var skipped [8]byte
		_, err := a.memory.ReadAt(skipped[:], skippedAt)
		return err == nil && a.group == group && goroutine != 0 && binary.LittleEndian.Uint64(skipped[:]) == goroutine
	})
}
