package sink_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/sink"
)

func contents(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// inFolderWithInput moves to an empty folder, and returns the one input there. Sinks never read an input's contents.
func inFolderWithInput(t *testing.T) []source.Input {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("a.mp4", []byte("video"), 0o666))
	return []source.Input{{Path: "a.mp4"}}
}

// rawInference is a result of the head raw for input 0, with one output of the given length.
func rawInference(length int) *infer.Inference {
	output := infer.Array{Name: "x", DType: interop.U8, Shape: []int{length}, Data: make([]byte, length)}
	return &infer.Inference{
		Frame:  &interop.Frame{Stamp: interop.Stamp{Source: "a.mp4"}},
		Result: infer.Result{Outputs: []infer.Array{output}},
	}
}

func TestLinesWriteALiveResultAtOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	frame := &interop.Frame{Stamp: interop.Stamp{Source: "rtsp://cam/?a&b", Received: time.Unix(1, 0)}}
	inference, pair := infer.Inference{Frame: frame}, motion.Pair{Current: frame}
	out, err := sink.CreateLines(t.Context(), "x.jsonl")
	require.NoError(t, err)

	want := ""
	for _, result := range []interface{ MarshalJSON() ([]byte, error) }{inference, &inference, pair, &pair} {
		require.NoError(t, out.Write(result))
		text, err := result.MarshalJSON()
		require.NoError(t, err)
		want += string(text) + "\n"
		assert.Equal(t, want, contents(t, "x.partial.jsonl"))
	}
	assert.Equal(t, 4, strings.Count(want, frame.Source))

	require.NoError(t, out.Write(map[string]string{"other": "<&>"}))
	require.NoError(t, out.Write((*infer.Inference)(nil)))
	assert.Equal(t, want, contents(t, "x.partial.jsonl"), "other values are buffered")
	require.NoError(t, out.Close(sink.Finish))
	assert.Equal(t, want+`{"other":"<&>"}`+"\nnull\n", contents(t, "x.jsonl"))
}

func TestLinesKeepAnEarlierRecording(t *testing.T) {
	t.Chdir(t.TempDir())
	pair := motion.Pair{Current: &interop.Frame{Stamp: interop.Stamp{Received: time.Unix(1, 0)}}}
	for range 2 {
		out, err := sink.CreateLines(t.Context(), "x.jsonl")
		require.NoError(t, err)
		require.NoError(t, out.Write(pair))
		require.NoError(t, out.Close(sink.Finish))
	}
	files, err := filepath.Glob("x*.jsonl")
	require.NoError(t, err)
	assert.Len(t, files, 2)
}

func TestRowsInANamedPipeKeepTheirIndex(t *testing.T) {
	inputs := inFolderWithInput(t)
	require.NoError(t, syscall.Mkfifo("pipe.raw", 0o666))
	reader, err := os.OpenFile("pipe.raw", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer func() { _ = reader.Close() }()

	config := sink.InferenceConfig{Path: "pipe.raw", Format: sink.Raw, Index: "i.jsonl", Inputs: inputs}
	out, err := sink.CreateInferences(t.Context(), config)
	require.NoError(t, err)
	require.NoError(t, out.Write(rawInference(3)))
	require.NoError(t, out.EndInput(0, sink.Finish))
	require.NoError(t, out.Close(sink.Finish))
	assert.Contains(t, contents(t, "i.jsonl"), `"file":"pipe.raw","row":0`)
}

func TestAnInputWhoseLinesWereNotPublishedIsNotSkipped(t *testing.T) {
	for _, format := range []sink.Format{sink.JSONL, sink.NPY} {
		t.Run(string(format), func(t *testing.T) {
			silent, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			defer func() { _ = silent.Close() }()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			broker, err := sink.OpenBroker(ctx, sink.BrokerConfig{URL: "mqtt://" + silent.Addr().String()})
			require.NoError(t, err)

			config := sink.InferenceConfig{
				Path: "out/", Format: format, Inputs: inFolderWithInput(t), Settings: sink.Settings{}, Broker: broker,
			}
			out, err := sink.CreateInferences(ctx, config)
			require.NoError(t, err)
			require.NoError(t, out.Write(rawInference(3)))
			cancel()
			assert.ErrorContains(t, out.EndInput(0, sink.Finish), "publishing to")
			require.NoError(t, out.Close(sink.Finish))
			assert.Error(t, broker.Close())

			config.Broker = nil
			again, err := sink.CreateInferences(t.Context(), config)
			require.NoError(t, err)
			finished, err := again.Resume(0)
			require.NoError(t, err)
			assert.False(t, finished)
			require.NoError(t, again.Close(sink.Discard))
		})
	}
}

func TestErrorsNameOptionsAndNotFlags(t *testing.T) {
	config := sink.InferenceConfig{Path: "x.npy", Inputs: inFolderWithInput(t)}
	out, err := sink.CreateInferences(t.Context(), config)
	require.NoError(t, err)
	require.NoError(t, out.Write(rawInference(3)))
	require.NoError(t, out.Write(rawInference(4)))

	for name, err := range map[option.Name]error{
		option.Size:    out.EndInput(0, sink.Finish),
		option.Outputs: config.CheckOutputs(make([]infer.Port, 2)),
	} {
		var advice *option.Error
		require.ErrorAs(t, err, &advice)
		assert.Equal(t, name, advice.Option)
		assert.ErrorContains(t, err, string(name))
		assert.NotContains(t, err.Error(), "--")
	}
	require.NoError(t, out.Close(sink.Discard))
}
