package track

import (
	"errors"
	"time"
)

// The defaults of a [Config].
const (
	DefaultMaxLost   = 2 * time.Second
	DefaultSureScore = 0.7
)

// Config holds a tracker's settings. The zero value has the defaults.
type Config struct {
	// MaxLost is how long a track is looked for after its object was last seen.
	MaxLost time.Duration
	// SureScore is the score from which one detection confirms a track. With 0, every detection is reported at once.
	SureScore *float64
	// NoMotion tracks by the boxes alone, and saves the motion search.
	NoMotion bool
}

// Validate reports the first thing that is wrong with the config.
func (c Config) Validate() error {
	if c.MaxLost < 0 {
		return errors.New("the time for which a lost track is kept cannot be negative")
	}
	if score := c.sureScore(); !(score >= 0 && score <= 1) {
		return errors.New("the score that confirms a track at once must be from 0 to 1")
	}
	return nil
}

func (c Config) sureScore() float64 {
	if c.SureScore == nil {
		return DefaultSureScore
	}
	return *c.SureScore
}
