package pipeline

import (
	"context"
	"errors"
	"maps"
)

// stage is a node of the graph.
type stage struct {
	inputs, outputs []*link
	// makesMarks is set for a stage that may start marks of its own.
	makesMarks bool
	// onJoined is set for a fan-out, and tells it that a Join waits for its branches.
	onJoined func()
	// prepare, if set, is called once the stages before this one are built, and before any runs.
	prepare func() error
	// run is nil for a Late stage, which only stands for others.
	run func(context.Context) error

	isBuilt  bool
	buildErr error
}

// link is an edge of the graph, without its item type.
type link struct {
	from *stage
	// batched is set where each item is a batch, or was made of a batch.
	batched bool
	// origins holds the stages whose marks come along this link.
	origins map[*stage]bool
	// drain releases the items that are left in the link's buffer.
	drain func()
	// readers counts the stages that take the link as an input.
	readers int
	claimed bool
}

type edge[T any] struct {
	link
	messages chan message[T]
}

func (s Stream[T]) link() *link { return &s.edge.link }

func newStage(inputs ...*link) *stage {
	for _, input := range inputs {
		input.readers++
	}
	return &stage{inputs: inputs}
}

// addOutput gives a stage a new stream.
func addOutput[T any](from *stage, buffer int) Stream[T] {
	e := &edge[T]{link: link{from: from}, messages: make(chan message[T], buffer)}
	e.drain = func() {
		for len(e.messages) > 0 {
			m := <-e.messages
			m.release()
		}
	}
	from.outputs = append(from.outputs, &e.link)
	return Stream[T]{e}
}

// addStage adds a stage that writes to a new stream. The stream closes only when the stage succeeds, so that a later
// stage never mistakes a failure for the end of its input.
func addStage[T any](buffer int, run func(context.Context, Output[T]) error, inputs ...*link) Stream[T] {
	s := newStage(inputs...)
	out := addOutput[T](s, buffer)
	s.run = func(ctx context.Context) error {
		if err := run(ctx, Output[T]{ctx, out.edge}); err != nil {
			return err
		}
		close(out.edge.messages)
		return nil
	}
	return out
}

// setBatched overrides what the stream would inherit from its stage's inputs.
func (s Stream[T]) setBatched(batched bool) Stream[T] {
	s.edge.from.prepare = func() error {
		s.edge.batched = batched
		return nil
	}
	return s
}

// Late adds stages whose settings are not known yet, such as stages that need a device. build is called once, by
// [Stream.Build], after the builds of the stages before it. Its error is the pipeline's.
func Late[In, Out any](in Stream[In], build func(Stream[In]) (Stream[Out], error)) Stream[Out] {
	s := newStage(in.link())
	out := addOutput[Out](s, 0)
	s.prepare = func() error {
		in.edge.readers-- // the stages that build adds read it in this stage's place
		built, err := build(in)
		if err != nil {
			return err
		}
		if err := built.Build(); err != nil {
			return err
		}
		built.edge.readers++
		s.inputs = []*link{built.link()}
		s.describeOutputs()
		out.edge.messages = built.edge.messages
		return nil
	}
	return out
}

// Build completes the stages behind the stream, without starting them. Running a stream builds it, so call Build only
// to learn of an error earlier.
func (s Stream[T]) Build() error {
	if s.edge == nil {
		return errors.New("pipeline: the stream is the zero value, which no stage has made")
	}
	return s.edge.from.build()
}

func (s *stage) build() error {
	if s.isBuilt {
		return s.buildErr
	}
	s.isBuilt = true
	for _, input := range s.inputs {
		s.buildErr = input.from.build()
		if s.buildErr != nil {
			return s.buildErr
		}
	}
	s.describeOutputs()
	if s.prepare != nil {
		s.buildErr = s.prepare()
	}
	return s.buildErr
}

// describeOutputs passes what is known of a stage's inputs on to its outputs.
func (s *stage) describeOutputs() {
	origins, batched := map[*stage]bool{}, false
	if s.makesMarks {
		origins[s] = true
	}
	for _, input := range s.inputs {
		maps.Copy(origins, input.origins)
		batched = batched || input.batched
	}
	for _, output := range s.outputs {
		output.origins, output.batched = origins, batched
	}
}

// claim returns the stages and links behind the last link, for one run. It refuses a graph that would hang or would
// split a stream's items between two readers.
func claim(last *link) (stages []*stage, links []*link, _ error) {
	if last.claimed {
		return nil, nil, errors.New("pipeline: a stream runs only once")
	}
	last.readers++
	seen := map[*stage]bool{}
	links = []*link{last}
	for i := 0; i < len(links); i++ {
		l := links[i]
		if l.readers > 1 {
			return nil, nil, errors.New(
				"pipeline: a stream feeds two stages: go on from the first stage's result, or give each a branch of FanOut")
		}
		l.claimed = true
		if !seen[l.from] {
			seen[l.from] = true
			stages = append(stages, l.from)
			links = append(links, l.from.inputs...)
		}
	}
	for _, s := range stages {
		for _, output := range s.outputs {
			if !output.claimed {
				return nil, nil, errors.New("pipeline: a branch of FanOut leads nowhere: end it in Merge or Join")
			}
		}
	}
	return stages, links, nil
}
