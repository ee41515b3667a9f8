package tracing

import "golang.org/x/sys/unix"

const sysVfork = unix.SYS_VFORK

type registers unix.PtraceRegs

func (r *registers) read(thread int) error  { return unix.PtraceGetRegs(thread, (*unix.PtraceRegs)(r)) }
func (r *registers) write(thread int) error { return unix.PtraceSetRegs(thread, (*unix.PtraceRegs)(r)) }
func (r *registers) result() int64          { return int64(r.Rax) }

func (r *registers) setCall(number, first, second uint64) {
	r.Rax, r.Rdi, r.Rsi = number, first, second
}

// again returns the registers from just before the instruction that entered a call.
func (r *registers) again() *registers {
	const instructionSize, noCall = 2, ^uint64(0)
	before := *r
	before.Rip, before.Rax, before.Orig_rax = r.Rip-instructionSize, r.Orig_rax, noCall
	return &before
}

// replaceCall changes the call that a thread with these registers is entering.
func (r *registers) replaceCall(thread int, number uint64) error {
	changed := *r
	changed.Orig_rax = number
	return changed.write(thread)
}
