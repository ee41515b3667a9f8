package chain

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// machine is a writer, with the operations that it has been told are kept.
type machine struct {
	*Writer
	kept []string
}

func TestFiveMachinesMakeOneRecord(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, m := rand.New(rand.NewPCG(seed, 21)), newMemory()
			var machines []*machine
			for _, name := range []string{"a", "b", "c", "d", "e"} {
				machines = append(machines, &machine{Writer: openAt(t, t.TempDir(), name)})
			}
			m.onPut = func(data []byte) ([]byte, error) {
				if fault := random.IntN(10); fault < 3 {
					return [][]byte{nil, data, data[:random.IntN(len(data))]}[fault], errInjected
				}
				return data, nil
			}
			for step := range 80 {
				machines[random.IntN(5)].step(t, random, m, step)
			}
			m.onPut = nil
			for _, one := range machines {
				one.add(t, 2, -1)
			}
			for _, one := range slices.Concat(machines, machines) {
				send(t, one.Writer, m)
			}

			for _, one := range machines {
				all, err := readAll(t, m, one.device)
				must(t, err)
				if !slices.EqualFunc(all, one.kept, func(r Record, command string) bool { return r.Operation.Command == command }) {
					t.Fatalf("%s appended %q, and the bucket has %+v", one.name, one.kept, all)
				}
				m.written = nil
				calm := newMemory()
				_, err = one.Send(t.Context(), calm, Target{URL: "file:///calm"})
				must(t, err)
				for name, object := range calm.objects {
					if !bytes.Equal(m.objects[name], object) {
						t.Errorf("%s is not as one sync without faults leaves it", name)
					}
				}
				if send(t, one.Writer, m); m.written != nil {
					t.Errorf("a repeat wrote %q", m.written)
				}
			}
			// A torn witness or notice stays if no later sync has had cause to write it. It is reported, and blames no device.
			for _, problem := range check(t, Checker{Bucket: m}).Problems {
				if problem.DeviceID != "" || strings.HasPrefix(problem.Object, HeadsFolder) || strings.Contains(problem.Object, records) {
					t.Fatalf("%+v", problem)
				}
				m.remove(problem.Object)
			}
			auditor := t.TempDir()
			wantProblems(t, check(t, Checker{Bucket: m, Dir: auditor}), "")
			for range 15 {
				tampered := m.clone()
				device, how := tamper(t, random, tampered)
				checked := check(t, Checker{Bucket: tampered, Dir: auditor})
				for _, d := range checked.Devices {
					if d.OK == (d.ID == device) || checked.OK {
						t.Fatalf("%s: %+v", how, checked)
					}
				}
			}
		})
	}
}

func (one *machine) add(t *testing.T, n, step int) {
	t.Helper()
	added := next(one.Writer, n)
	for i := range added {
		added[i].Operation.Command = fmt.Sprint("echo ", step, i)
		one.kept = append(one.kept, added[i].Operation.Command)
	}
	must(t, one.Append(added, fmt.Append(nil, len(one.kept))))
}

func (one *machine) step(t *testing.T, random *rand.Rand, m *memory, step int) {
	t.Helper()
	switch choice := random.IntN(10); {
	case choice < 3:
		one.add(t, 1+random.IntN(4), step)
	case choice < 8:
		if _, err := one.Send(t.Context(), m, Target{URL: testURL}); err != nil {
			wantError(t, err, errInjected.Error())
		}
	case choice == 8:
		// It crashes after it has written a segment, and before the state.
		before, err := os.ReadFile(one.local.stateFile())
		must(t, err)
		must(t, one.Append(next(one.Writer, 1+random.IntN(4)), []byte("lost")))
		must(t, os.WriteFile(one.local.stateFile(), before, 0o600))
		one.restart(t)
	default:
		// It crashes before it has noted what it sent and witnessed.
		must(t, os.RemoveAll(one.local.seen(testURL)))
		one.restart(t)
	}
}

func (one *machine) restart(t *testing.T) {
	t.Helper()
	must(t, one.Close())
	one.Writer = openAt(t, string(one.local), one.name)
	if cursor := string(one.Cursor()); int(one.Head().Count) != len(one.kept) || len(one.kept) > 0 && cursor != fmt.Sprint(len(one.kept)) {
		t.Fatalf("after a crash, %d records have the count %d and the cursor %q", len(one.kept), one.Head().Count, cursor)
	}
}

// tamper spoils one head or segment, and returns whose it is.
func tamper(t *testing.T, random *rand.Rand, m *memory) (device, how string) {
	t.Helper()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.objects)), func(name string) bool {
		return !strings.HasPrefix(name, HeadsFolder) && !strings.Contains(name, records)
	})
	at := random.IntN(len(names))
	name, object := names[at], bytes.Clone(m.objects[names[at]])
	choice, device := random.IntN(6), strings.Split(name, "/")[1]
	switch {
	case choice == 0:
		m.remove(name)
	case choice == 1:
		m.objects[name] = object[:random.IntN(len(object))]
	case choice == 2:
		m.objects[name] = m.objects[names[(at+1)%len(names)]]
	case choice == 3 && strings.Contains(name, records):
		m.rewrite(t, name, func(lines [][]byte) [][]byte {
			i := random.IntN(len(lines))
			return slices.Delete(lines, i, i+1)
		})
	default:
		object[random.IntN(len(object))] ^= 1 << random.IntN(8)
		m.objects[name] = object
	}
	return device, fmt.Sprint("tampering ", choice, " with ", name)
}
