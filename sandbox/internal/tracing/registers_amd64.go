package tracing

import "golang.org/x/sys/unix"

const (
	sysVfork = unix.SYS_VFORK

	callInstruction      = "\x0f\x05"
	instructionAlignment = 1
)

type registers unix.PtraceRegs

func (r *registers) read(thread int) error  { return unix.PtraceGetRegs(thread, (*unix.PtraceRegs)(r)) }
func (r *registers) write(thread int) error { return unix.PtraceSetRegs(thread, (*unix.PtraceRegs)(r)) }
func (r *registers) result() int64          { return int64(r.Rax) }

func (r *registers) setCall(instruction, number, first, second uint64) {
	const noCall = ^uint64(0) // This keeps the kernel from restarting the call that was interrupted.
	r.Rip, r.Orig_rax, r.Rax, r.Rdi, r.Rsi = instruction, noCall, number, first, second
}
