// Package infer runs a model on frames. [Open] reads from the model's files what the model wants. [New] loads the
// model into an engine, and recognises its head. [Runner.Infer] converts frames, runs the model, and turns the
// outputs into detections, classes or arrays.
//
// Subpackage engines opens the engines that are built in.
package infer
