package chain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"clawrun/internal/api"
)

func recordProblem(kind api.ProblemKind, number uint64, operation, what string) api.TeamProblem {
	operation = cut(operation, maxID)
	return api.TeamProblem{Kind: kind, Record: &number, Records: 1, Operation: operation, Message: fmt.Sprintf("record %d (operation %s) %s", number, operation, what)}
}

// stranger is a line that the index does not have. after is the place in the index of the last known line before it, or -1.
type stranger struct {
	operation string
	after     int
}

// compare names the records in which a body differs from the signed index.
func (s segment) compare() (problems []api.TeamProblem) {
	plain, broken := decompress(s.body, maxSegmentCost)
	order, strangers := s.match(plain)
	kinds := slices.Repeat([]api.ProblemKind{api.ProblemRemoved}, len(s.marks))
	for _, i := range order {
		kinds[i] = api.ProblemReordered
	}
	for _, i := range longestRising(order) {
		kinds[i] = ""
	}
	for _, line := range strangers {
		if i := s.replacedBy(line, kinds); i >= 0 {
			kinds[i] = api.ProblemChanged
		} else if broken == nil {
			number := s.First + uint64(line.after+1)
			problems = append(problems, api.TeamProblem{Kind: api.ProblemInserted, Record: &number, Message: fmt.Sprint("a line that the device did not sign was inserted at record ", number)})
		}
	}
	for i, kind := range kinds {
		what := "was " + string(kind)
		if kind == api.ProblemRemoved && broken != nil {
			kind, what = api.ProblemChanged, "is in a changed segment, and cannot be read: "+broken.Error()
		}
		if kind != "" {
			problems = append(problems, recordProblem(kind, s.First+uint64(i), s.marks[i].Operation, what))
		}
	}
	slices.SortStableFunc(problems, func(a, b api.TeamProblem) int { return cmp.Compare(*a.Record, *b.Record) })
	return problems
}

// match returns the places in the index of the lines that it has, in the order in which they were found, and the other lines.
func (s segment) match(plain []byte) (order []int, strangers []stranger) {
	places := map[string][]int{}
	for i, m := range s.marks {
		places[m.Hash] = append(places[m.Hash], i)
	}
	after := -1
	for line := range bytes.Lines(plain) {
		if hash := shortHash(line); len(places[hash]) > 0 {
			after, places[hash] = places[hash][0], places[hash][1:]
			order = append(order, after)
			continue
		} else if len(strangers) == maxRecords {
			break
		}
		var claimed struct{ Operation struct{ ID string } }
		_ = json.Unmarshal(line, &claimed) // A line that is not JSON is placed by its neighbours alone.
		strangers = append(strangers, stranger{claimed.Operation.ID, after})
	}
	return order, strangers
}

// replacedBy returns the absent record that a line stands for, or -1. It is the next one of the same operation, or else the first in the same gap.
func (s segment) replacedBy(line stranger, kinds []api.ProblemKind) int {
	for offset := range kinds {
		if i := (line.after + 1 + offset) % len(kinds); kinds[i] == api.ProblemRemoved && s.marks[i].Operation == line.operation {
			return i
		}
	}
	i := line.after + 1
	for i < len(kinds) && kinds[i] == api.ProblemChanged {
		i++
	}
	if i < len(kinds) && kinds[i] == api.ProblemRemoved {
		return i
	}
	return -1
}

// longestRising returns a longest increasing subsequence of distinct numbers, backwards. The rest are the fewest that must have moved.
func longestRising(numbers []int) (rising []int) {
	tails, before := []int{-1}, map[int]int{}
	for _, n := range numbers {
		at, _ := slices.BinarySearch(tails, n)
		if before[n] = tails[at-1]; at == len(tails) {
			tails = append(tails, n)
		} else {
			tails[at] = n
		}
	}
	for n := tails[len(tails)-1]; n >= 0; n = before[n] {
		rising = append(rising, n)
	}
	return rising
}
