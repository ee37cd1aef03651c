package main

import (
	"encoding/json"
	"errors"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	engines "github.com/vidinfer/vidinfer/internal/job/inference"
	"github.com/vidinfer/vidinfer/interop/discover"
)

// event is a message from a call to Python. Its kind decides which of the other fields are set.
type event struct {
	Kind    string `json:"kind"`
	Message string `json:"message,omitempty"`
	// Source is bytes, since a file's name need not be valid text.
	Source  []byte    `json:"source,omitempty"`
	Tensors []*tensor `json:"tensors,omitempty"`
	Value   any       `json:"value,omitempty"`
	// Video is the number of a video that has just been opened.
	Video int64 `json:"video,omitempty"`
}

// release frees what an event owns, when Python will never receive the event.
func (e event) release() {
	for _, t := range e.Tensors {
		t.release()
	}
	closeVideo(e.Video)
}

// encode returns the event's JSON, or else that of a failure.
func (e event) encode() []byte {
	e.Message = asKeywords(e.Message)
	text, err := json.Marshal(e)
	if err != nil {
		e.release()
		text, _ = json.Marshal(failureOf(err)) // a failure holds only text
	}
	return text
}

// asKeywords rewords a message of the library, which calls options by their Go names, for Python's users.
func asKeywords(message string) string { return options.AsKeywords.Apply(message) }

// usageError is a mistake in the caller's arguments. Python raises a ValueError for it.
type usageError struct{ error }

func failureOf(err error) event {
	e := event{Kind: "failure", Message: redact.Text(err.Error())}
	if noEngine, ok := errors.AsType[*engines.NoEngineError](err); ok {
		e.Message = adviseOnEngines(noEngine)
	}
	if input, ok := errors.AsType[*vidinfer.InputError](err); ok {
		e.Kind, e.Source = "input failure", []byte(input.Source)
	} else if _, ok := errors.AsType[usageError](err); ok || errors.Is(err, discover.ErrName) {
		e.Kind = "usage error"
	}
	return e
}
