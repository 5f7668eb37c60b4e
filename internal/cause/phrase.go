package cause

// Kubernetes passes on only the text of the driver's errors, in which the manager and the doctor look for these
// phrases. They may be of another release than the driver, so a phrase never changes.
const (
	// InErrorState follows "snapshot ID", for one that has failed for good.
	InErrorState = "is in EC2's error state"
	// CopyIncomplete follows "snapshot ID", and precedes the destination.
	CopyIncomplete = "is complete, but its copy in"
	// FinalSnapshot is in each error of a deletion that waits for one.
	FinalSnapshot = "final snapshot"
	// PercentComplete follows "snapshot ID is 40%".
	PercentComplete = "complete"
	// TimedOut follows the state of an operation that goes on.
	TimedOut = ", and the call timed out"
)
