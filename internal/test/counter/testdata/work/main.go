// Work does as many steps and system calls as its arguments say. A child does them, if there is a third.
package main

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
)

func main() {
	if len(os.Args) > 3 {
		if exec.Command(os.Args[0], os.Args[1:3]...).Run() != nil {
			os.Exit(1)
		}
		return
	}
	steps, _ := strconv.Atoi(os.Args[1])
	calls, _ := strconv.Atoi(os.Args[2])
	for range calls {
		syscall.Getppid()
	}
	sum := 0
	for i := range steps {
		sum += identity(i)
	}
	// A growing stack and the collector both read return addresses.
	if sum != steps*(steps-1)/2 || depth(2000) != 2000 {
		os.Exit(1)
	}
}

var identity = func(n int) int { return n }

func depth(n int) int {
	if n == 0 {
		runtime.GC()
		return 0
	}
	return depth(n-1) + 1
}
