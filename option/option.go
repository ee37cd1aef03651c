// Package option lets an error name the option that would mend it.
//
// The library's messages call an option by its Go name. A front end puts its own word in that place with a [Wording]:
// the command a flag, and the Python package a keyword.
package option

import (
	"fmt"
	"strings"
)

// Name is an option, as a Go program sets it.
type Name string

// The options of reading.
const (
	Insecure Name = "source.Config.Insecure"
	Live     Name = "source.Config.Live"
	Matrix   Name = "source.Config.Matrix"
	Raw      Name = "source.Config.Raw"
)

// The options of a tensor. For a model, infer.Config.Preprocess sets them.
const (
	Channels Name = "convert.Spec.Channels"
	Filter   Name = "convert.Spec.Filter"
	Fit      Name = "convert.Spec.Fit"
	Layout   Name = "convert.Spec.Layout"
	Mean     Name = "convert.Spec.Mean"
	Scale    Name = "convert.Spec.Scale"
	Size     Name = "convert.Spec.Width and Height"
	Std      Name = "convert.Spec.Std"
)

// The options of a model and its engine.
const (
	ClipLength   Name = "infer.Config.ClipLength"
	Head         Name = "infer.Config.Head"
	Labels       Name = "infer.Config.Labels"
	Outputs      Name = "infer.Config.Outputs"
	EngineDevice Name = "engines.Config.Device"
	Precision    Name = "engines.Config.Precision"
)

// OfSecondModel returns the same option of a task's second model.
func (n Name) OfSecondModel() Name { return "the second model's " + n }

// With spells the option together with a value, for a message.
func (n Name) With(value string) string { return string(n) + " = " + value }

// Error is a failure that an option may mend. Find it with [errors.As].
type Error struct {
	Option Name
	// Err says what is wrong, and names the option.
	Err error
}

// Errorf is [fmt.Errorf] for a message that advises an option.
func Errorf(advised Name, format string, args ...any) error {
	return &Error{Option: advised, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Wording rewrites messages for the users of one front end.
type Wording struct{ replacer *strings.Replacer }

// NewWording takes the front end's word for each option, and the text that goes between a word and its value.
func NewWording(words map[Name]string, beforeValue string) Wording {
	// A replacer tries its pairs in order, so an option with a value must come before the option alone.
	var withValues, alone []string
	for name, word := range words {
		withValues = append(withValues, name.With(""), word+beforeValue)
		alone = append(alone, string(name), word)
	}
	return Wording{strings.NewReplacer(append(withValues, alone...)...)}
}

// Apply rewrites an error's text, a note or a route's reason. Options that the front end lacks keep their Go names.
func (w Wording) Apply(message string) string { return w.replacer.Replace(message) }
