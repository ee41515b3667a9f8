package snapshot

import (
	"os"
	"path"
	"slices"

	"clawrun/internal/format/exchange"
	"clawrun/snapshot/internal/tree"
)

// labelFile, in a layer's directory, holds the record that the open segment takes after, so that recovery puts it in the right run.
const labelFile = "label"

// Label makes what changes from now on an agent's edits: each checkpoint is an operation of its own in this run, named by
// the tool and by the paths that changed. The command's own operation then has no changes, and is running until Close.
func (r *Recording) Label(tool, run, request string) error {
	defer r.takeTurn().End()
	if r.member.Ended {
		return nil
	}
	label := r.job.first
	label.Kind, label.Argv, label.Line, label.Removed, label.Run, label.Request = KindEdit, []string{tool}, "", nil, run, request
	r.job.label = &label
	encoded, err := tree.Encoding.Marshal(label)
	if err != nil {
		return err
	}
	name := r.job.labelPath()
	if err := os.WriteFile(name+".new", encoded, 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

func (j *job) labelPath() string { return path.Join(j.store.layersDir(), j.first.ID, labelFile) }

func (j *job) loadLabel() {
	var label record
	if encoded, err := os.ReadFile(j.labelPath()); err == nil && tree.Decoding.Unmarshal(encoded, &label) == nil {
		j.label = &label
	}
}

// nextEdit returns the record for the changes since the last checkpoint, under the label.
func (j *job) nextEdit(began int64, exitCode *int) record {
	r := *j.label
	r.ID, r.Started, r.ExitCode, r.Requests = randomID(), began, exitCode, j.unwritten
	r.stopClock()
	return r
}

// writeEdit journals a labelled segment, if it has changes or has sent a write.
func (j *job) writeEdit(r record, parts []part) (Operation, error) {
	if len(parts) == 0 && !r.changesDatabases() && !r.Requests.HasWrites() {
		return Operation{}, nil
	}
	r.Argv = slices.Concat(r.Argv, editedPaths(r, parts))
	if err := j.store.writeDurably(r); err != nil {
		return Operation{}, err
	}
	j.unwritten = exchange.List{}
	return r.operation(), nil
}

// editedPaths returns the files that an edit changed or, if there are many, the places that hold them.
func editedPaths(r record, parts []part) (names []string) {
	const most = 3
	for effect := range (ChangeSet{workspace: r.Workspace, parts: parts}).Effects() {
		if effect.After.entry.IsDir() || effect.Before.entry.IsDir() {
			continue
		} else if names = append(names, effect.Path); len(names) > most {
			return r.Places
		}
	}
	if names == nil {
		return r.Places
	}
	return names
}
