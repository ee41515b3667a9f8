package history

import (
	"fmt"
	"strconv"
	"strings"
)

// ID is an operation's 12 hex digits as a number. A bit is set above them, so that zero means no operation.
type ID uint64

const idDigits, idBit = 12, 1 << 48

// ParseID returns zero unless id is 12 hex digits in lower case.
func ParseID(id string) ID {
	value, err := strconv.ParseUint(id, 16, 64)
	if err != nil || ID(value|idBit).String() != id {
		return 0
	}
	return ID(value | idBit)
}

// String returns the digits, or "" for zero.
func (n ID) String() string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%012x", uint64(n)%idBit)
}

// Matcher returns the test for the IDs that start with prefix.
func Matcher(prefix string) func(ID) bool {
	if prefix == "" || len(prefix) > idDigits {
		return func(ID) bool { return false }
	}
	missing := idDigits - len(prefix)
	first := ParseID(strings.ToLower(prefix) + strings.Repeat("0", missing))
	return func(id ID) bool { return id>>(4*missing) == first>>(4*missing) }
}
