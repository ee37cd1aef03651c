package dynlib

// MissingError says that a library could not be opened, and how to install it.
type MissingError struct {
	Advice string
	// Pip is the part of the advice that serves users of the Python package.
	Pip string
	Err error
}

func (e *MissingError) Error() string { return e.Advice + ": " + e.Err.Error() }
func (e *MissingError) Unwrap() error { return e.Err }
