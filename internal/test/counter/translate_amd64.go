package counter

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// The arena is the memory that is added to a process. It lies within a 32-bit jump of the program's code.
const (
	arenaAt   = 0x4000_0000
	arenaSize = 256 << 20
	// skippedAt holds the goroutine that is not counted, and countersAt a counter for each package.
	skippedAt   = arenaAt
	countersAt  = skippedAt + 8
	maxPackages = 4096
	copiesAt    = countersAt + 8*maxPackages
)

const (
	opCall, opJump, opPush = 0xe8, 0xe9, 0x68
	jumpLength             = 5
)

// assembler writes machine code that will lie at start.
type assembler struct {
	start uint64
	code  []byte
}

func (a *assembler) here() uint64      { return a.start + uint64(len(a.code)) }
func (a *assembler) emit(code ...byte) { a.code = append(a.code, code...) }

// relative writes an instruction that ends with its distance to a target.
func (a *assembler) relative(target uint64, opcode ...byte) {
	a.emit(opcode...)
	a.code = binary.LittleEndian.AppendUint32(a.code, uint32(target-a.here()-4))
}

// count writes a subroutine that adds one to a counter. Go keeps the running goroutine in R14, and nothing below the stack pointer.
func (a *assembler) count(counter uint64) {
	a.emit(0x9c)                                // PUSHFQ
	a.relative(skippedAt, 0x4c, 0x3b, 0x35)     // CMPQ R14, skipped
	a.emit(0x74, 8)                             // JE over the next
	a.relative(counter, 0xf0, 0x48, 0xff, 0x05) // LOCK INCQ counter
	a.emit(0x9d, 0xc3)                          // POPFQ; RET
}

// skip writes a subroutine that marks the running goroutine as the one not to count.
func (a *assembler) skip() {
	a.relative(skippedAt, 0x4c, 0x89, 0x35) // MOVQ R14, skipped
	a.emit(0xc3)                            // RET
}

type instruction struct {
	x86asm.Inst
	at   uint64
	code []byte
}

func (i instruction) end() uint64 { return i.at + uint64(i.Len) }

// move writes an instruction so that it does at its new address what it did at the old.
func (a *assembler) move(i instruction, moved map[uint64]uint64) {
	if i.Op == x86asm.CALL {
		// The runtime knows a frame by its return address, which must therefore be the original's.
		a.code = binary.LittleEndian.AppendUint32(append(a.code, opPush), uint32(i.end()))
	}
	distance, direct := i.Args[0].(x86asm.Rel)
	target := i.end() + uint64(distance)
	if copied, known := moved[target]; known && i.Op != x86asm.CALL {
		target = copied
	}
	code := slices.Clone(i.code)
	switch {
	case direct && (i.Op == x86asm.CALL || i.Op == x86asm.JMP):
		a.relative(target, opJump)
		return
	case direct: // A conditional jump keeps its condition, and gets a long distance.
		a.relative(target, 0x0f, 0x80|code[i.PCRelOff-1]&0x0f)
		return
	case i.Op == x86asm.CALL: // An indirect call differs from such a jump in two bits of the byte after its opcode.
		code[bytes.IndexByte(code, 0xff)+1] ^= 0x30
	}
	if i.PCRel == 4 {
		field := code[i.PCRelOff:]
		binary.LittleEndian.PutUint32(field, binary.LittleEndian.Uint32(field)+uint32(i.at-a.here()))
	}
	a.emit(code...)
}

// translate makes a function's counting copy, and the code that leads there from the original.
func (p *program) translate(f *function, skipped bool) error {
	var instructions []instruction
	for at := f.Entry; at < f.End; {
		next, err := x86asm.Decode(p.text[at-p.start:], 64)
		if err != nil || next.Op == 0 {
			return fmt.Errorf("the instruction at %s+%#x is unknown; build with GOAMD64=v1", f.Name, at-f.Entry)
		}
		instructions = append(instructions, instruction{next, at, p.text[at-p.start:][:next.Len]})
		at += uint64(next.Len)
	}
	pkg := packageOf(f.Name)
	if !slices.Contains(p.packages, pkg) {
		p.packages = append(p.packages, pkg)
	}
	// The first pass finds the addresses that the second jumps to.
	var a assembler
	local := map[uint64]uint64{}
	for range 2 {
		a = assembler{start: p.free}
		if skipped {
			a.skip()
		} else {
			a.count(countersAt + 8*uint64(slices.Index(p.packages, pkg)))
		}
		for _, i := range instructions {
			local[i.at], p.moved[i.at] = a.here(), a.here()
			a.relative(a.start, opCall)
			a.move(i, local)
		}
	}
	f.copyAt, f.counting, f.patched, p.free = a.start, a.code, leadToCopy(f, instructions, local), a.here()
	return nil
}

// leadToCopy returns code with a jump to the copy at the function's entry and after each call. Where none fits, a breakpoint does that more slowly.
func leadToCopy(f *function, instructions []instruction, moved map[uint64]uint64) []byte {
	landings := []uint64{f.Entry}
	for _, i := range instructions {
		if _, throughTable := i.Args[0].(x86asm.Mem); i.Op == x86asm.JMP && throughTable {
			landings = landings[:1] // The table's addresses are the original's, and could lie within a jump.
			break
		} else if i.Op == x86asm.CALL && moved[i.end()] != 0 {
			landings = append(landings, i.end())
		}
	}
	patched := bytes.Repeat([]byte{breakpoint}, int(f.End-f.Entry))
	for n, next := range append(landings[1:], f.End) {
		if at := landings[n]; next-at >= jumpLength {
			jump := assembler{start: at}
			jump.relative(moved[at], opJump)
			copy(patched[at-f.Entry:], jump.code)
		}
	}
	return patched
}
