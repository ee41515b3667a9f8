package api

// Verified is what `clawrun verify` found.
type Verified struct {
	// Passed means that no check is left failed.
	Passed bool          `json:"passed"`
	Checks []CheckResult `json:"checks"`
	// Notes say which of a model's checks were dropped, and why failures went without a review.
	Notes []string `json:"notes,omitempty"`
}
