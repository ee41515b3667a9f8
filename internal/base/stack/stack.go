// Package stack grows a goroutine's stack ahead of its use.
package stack

import "runtime"

// Grow makes room for a request's work at once. A goroutine that calls it before it waits is spared several copies of its stack afterwards.
//
//go:noinline
func Grow() {
	var frame [24 << 10]byte
	runtime.KeepAlive(&frame)
}
