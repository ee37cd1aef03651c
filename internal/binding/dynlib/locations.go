package dynlib

import (
	"os"
	"sync"
)

var locations sync.Map

// SetLocation gives the value of an environment variable that names a library's place, without changing the
// environment. It is for a host program, such as Python, whose child processes would inherit the change.
func SetLocation(variable, value string) { locations.Store(variable, value) }

// Location returns what was given to [SetLocation], or else the environment variable.
func Location(variable string) string {
	if value, isSet := locations.Load(variable); isSet {
		return value.(string)
	}
	return os.Getenv(variable)
}

// OnceOpen returns a function that opens a library and starts it. A library that cannot be opened is tried again at
// the next call, since it may have been installed meanwhile. It is started only once.
func OnceOpen[Handle, T any](open func() (Handle, error), start func(Handle) (T, error)) func() (T, error) {
	var (
		mu      sync.Mutex
		started func() (T, error)
	)
	return func() (none T, _ error) {
		mu.Lock()
		defer mu.Unlock()
		if started == nil {
			handle, err := open()
			if err != nil {
				return none, err
			}
			started = sync.OnceValues(func() (T, error) { return start(handle) })
		}
		return started()
	}
}
