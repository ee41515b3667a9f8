package limits

import (
	"cmp"
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"clawrun/internal/base/safefs"
)

// inherited are the files whose limits a command gets from its caller, as a child would.
var inherited = []string{"memory.max", "memory.high", "memory.swap.max", "pids.max", "cpu.max"}

// Bound is one limit of a cgroup of version 2.
type Bound struct {
	File, Value string
	// Amount compares two values of one file. For cpu.max it is the share of a processor.
	Amount float64
}

// Controller returns the controller that the file belongs to.
func (b Bound) Controller() Controller {
	name, _, _ := strings.Cut(b.File, ".")
	return Controller(name)
}

// Unmet is a limit of the caller's that the command cannot be given.
type Unmet struct {
	Bound
	Cause error
}

// Inherit holds a command to those limits of its caller's cgroup that are tighter than
// what it would have in the task of the given init. Call it after Limit.
//
// If it can, the command joins the caller's cgroup, and the two are counted together.
// Otherwise its own cgroup gets the same limits.
func (g *Group) Inherit(callerPID, initPID int) []Unmet {
	caller := unifiedOf(strconv.Itoa(callerPID))
	if caller.dir == "" || caller.dir == caller.top {
		return nil
	}
	place := g.unified
	if place == "" {
		place = cmp.Or(unifiedOf(strconv.Itoa(initPID)).dir, caller.top)
	}
	bounds := tighterBounds(caller.dir, place, caller.top)
	if len(bounds) > 0 && g.unified == "" && canMoveWithin(caller.dir) && canMoveWithin(commonAncestor(caller.dir, place)) {
		g.callers = caller.dir
		return nil
	}
	var unmet []Unmet
	for _, bound := range bounds {
		dir, err := g.dirFor(bound.Controller())
		if err == nil {
			err = write(dir, bound.File, bound.Value)
		}
		if err != nil {
			unmet = append(unmet, Unmet{bound, err})
		} else if strings.HasSuffix(bound.File, string(bound.Controller())+".max") {
			delete(g.dirs, bound.Controller())
		}
	}
	return unmet
}

// tighterBounds returns the limits that hold in one cgroup and not in another, both below top.
func tighterBounds(dir, other, top string) []Bound {
	var bounds []Bound
	common := commonAncestor(dir, other)
	for _, file := range inherited {
		if bound := tightest(file, dir, common); !math.IsInf(bound.Amount, 1) && bound.Amount < tightest(file, other, path.Dir(top)).Amount {
			bounds = append(bounds, bound)
		}
	}
	return bounds
}

// tightest returns the lowest limit in a file, from dir up to but not including the ancestor.
func tightest(file, dir, ancestor string) Bound {
	least := Bound{File: file, Amount: math.Inf(1)}
	for ; dir != ancestor && dir != "/"; dir = path.Dir(dir) {
		content, _ := os.ReadFile(path.Join(dir, file)) // The file exists only where its controller is enabled.
		value := strings.TrimSpace(string(content))
		quota, period, _ := strings.Cut(value, " ")
		amount, err := strconv.ParseFloat(quota, 64)
		if length, err := strconv.ParseFloat(period, 64); err == nil {
			amount /= length
		}
		if err == nil && amount < least.Amount {
			least.Value, least.Amount = value, amount
		}
	}
	return least
}

func commonAncestor(a, b string) string {
	for !safefs.Within(b, a) {
		a = path.Dir(a)
	}
	return a
}
