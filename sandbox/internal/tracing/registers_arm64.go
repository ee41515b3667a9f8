package tracing

import (
	"debug/elf"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This architecture never had the call.
const sysVfork = -2

type registers unix.PtraceRegsArm64

func (r *registers) read(thread int) error {
	return unix.PtraceGetRegSetArm64(thread, int(elf.NT_PRSTATUS), (*unix.PtraceRegsArm64)(r))
}

func (r *registers) write(thread int) error {
	return unix.PtraceSetRegSetArm64(thread, int(elf.NT_PRSTATUS), (*unix.PtraceRegsArm64)(r))
}

func (r *registers) result() int64 { return int64(r.Regs[0]) }

func (r *registers) setCall(number, first, second uint64) {
	r.Regs[8], r.Regs[0], r.Regs[1] = number, first, second
}

// again returns the registers from just before the instruction that entered a call.
func (r *registers) again() *registers {
	const instructionSize = 4
	before := *r
	before.Pc -= instructionSize
	return &before
}

// replaceCall changes the call that a thread is entering, whose number the kernel keeps apart from the registers.
func (*registers) replaceCall(thread int, number uint64) error {
	value := int32(number)
	return exchange(unix.PTRACE_SETREGSET, thread, unix.NT_ARM_SYSTEM_CALL, unsafe.Pointer(&unix.Iovec{Base: (*byte)(unsafe.Pointer(&value)), Len: 4}))
}
