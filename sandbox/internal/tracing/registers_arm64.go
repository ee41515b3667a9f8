package tracing

import (
	"debug/elf"

	"golang.org/x/sys/unix"
)

const (
	sysVfork = -2 // This architecture never had the call.

	callInstruction      = "\x01\x00\x00\xd4"
	instructionAlignment = 4
)

type registers unix.PtraceRegsArm64

func (r *registers) read(thread int) error {
	return unix.PtraceGetRegSetArm64(thread, int(elf.NT_PRSTATUS), (*unix.PtraceRegsArm64)(r))
}

func (r *registers) write(thread int) error {
	return unix.PtraceSetRegSetArm64(thread, int(elf.NT_PRSTATUS), (*unix.PtraceRegsArm64)(r))
}

func (r *registers) result() int64 { return int64(r.Regs[0]) }

func (r *registers) setCall(instruction, number, first, second uint64) {
	const afterBranch = 3 << 10 // With these bits, the processor would want the instruction to be a branch's target.
	r.Pc, r.Pstate, r.Regs[8], r.Regs[0], r.Regs[1] = instruction, r.Pstate&^afterBranch, number, first, second
}
