package main

import "C"

import (
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
	"github.com/vidinfer/vidinfer/internal/model/ort"
)

// locateEngines takes the places of the engines' libraries, by the names of their environment variables.
func locateEngines(locations map[string][]byte) {
	for variable, path := range locations {
		dynlib.SetLocation(variable, string(path))
	}
}

// RegisterCustomOps is what ONNX Runtime calls in a library of custom operators. Python's module onnxruntime has a copy
// of the runtime built in, and exports none of it, so this call is how vidinfer gets that copy's C API.
//
//export RegisterCustomOps
func RegisterCustomOps(_, apiBase unsafe.Pointer) (status unsafe.Pointer) {
	ort.Borrow(apiBase)
	return nil
}
