package api

import "time"

// CheckTeam holds the options of `clawrun fsck --from`.
type CheckTeam struct{ URL, Device, TimestampCA string }

// TeamChecked is what `clawrun fsck --from` found.
type TeamChecked struct {
	OK      bool            `json:"ok"`
	Records uint64          `json:"records"`
	Devices []DeviceChecked `json:"devices"`
	// StampsVerified means that the stamps were checked against an authority's certificate, and SignersChecked the keys against sync.signers.
	StampsVerified bool          `json:"stamps_verified"`
	SignersChecked bool          `json:"signers_checked"`
	Problems       []TeamProblem `json:"problems"`
	// ProblemsOmitted counts those that did not fit.
	ProblemsOmitted int `json:"problems_omitted,omitempty"`
	// Warnings are about what is not damage now, such as a loss that a sync has repaired.
	Warnings []string `json:"warnings,omitempty"`
}

// DeviceChecked is one machine of a team's record.
type DeviceChecked struct {
	ID   string `json:"device_id"`
	Name string `json:"device"`
	Key  string `json:"key"`
	OK   bool   `json:"ok"`
	// Records counts those in sound segments.
	Records   uint64 `json:"records"`
	Witnesses int    `json:"witnesses"`
	Stamps    int    `json:"stamps"`
	// StampedRecords is how many records the latest stamp covers, and StampedAt its time.
	StampedRecords uint64    `json:"stamped_records,omitempty"`
	StampedAt      time.Time `json:"stamped_at,omitzero"`
}

// TeamProblem is one fault in a team's record. It has no device if the object may be anyone's doing.
type TeamProblem struct {
	Kind     ProblemKind `json:"kind"`
	DeviceID string      `json:"device_id,omitempty"`
	Device   string      `json:"device,omitempty"`
	Object   string      `json:"object,omitempty"`
	// Record is the number of the first record that it affects, and Records how many it does.
	Record    *uint64 `json:"record,omitempty"`
	Records   uint64  `json:"records,omitempty"`
	Operation string  `json:"operation,omitempty"`
	Message   string  `json:"message"`
}

// ProblemKind sorts the faults in a team's record.
type ProblemKind string

// These are the kinds of fault.
const (
	ProblemChanged    ProblemKind = "changed"
	ProblemRemoved    ProblemKind = "removed"
	ProblemReordered  ProblemKind = "reordered"
	ProblemInserted   ProblemKind = "inserted"
	ProblemSignature  ProblemKind = "signature"
	ProblemFork       ProblemKind = "fork"
	ProblemCut        ProblemKind = "cut"
	ProblemGone       ProblemKind = "gone"
	ProblemHead       ProblemKind = "head"
	ProblemContents   ProblemKind = "contents"
	ProblemSigner     ProblemKind = "signer"
	ProblemStamp      ProblemKind = "stamp"
	ProblemInvalid    ProblemKind = "invalid"    // The object is not what its name says, or does not belong in the bucket.
	ProblemUnreadable ProblemKind = "unreadable" // The store did not give the object, so it may be sound.
)
