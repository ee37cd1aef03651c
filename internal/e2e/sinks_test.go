package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// writeFolder runs a resumable job into a folder, as the command does, and returns how many inputs it skipped.
func writeFolder(t *testing.T, folder string, inputs []source.Input, config vidinfer.Config) (skipped int) {
	output := sink.TensorConfig{Path: folder + "/", Spec: small, Inputs: inputs, Settings: sink.Settings{}}
	out, err := sink.CreateTensors(t.Context(), output)
	require.NoError(t, err)
	finished := map[int]bool{}
	for input := range inputs {
		finished[input], err = out.Resume(input)
		require.NoError(t, err)
	}
	config.Skip = func(input int) bool { return finished[input] }
	config.OnDone = func(r vidinfer.Report) {
		if r.Status == vidinfer.Skipped {
			skipped++
		} else {
			require.NoError(t, out.EndInput(r.Input, sink.Finish))
		}
	}
	for batch, err := range vidinfer.Tensors(t.Context(), inputs, small, config) {
		require.NoError(t, err)
		require.NoError(t, out.Write(batch.Tensor, batch.Stamps()))
	}
	require.NoError(t, out.Close(sink.Finish))
	return skipped
}

func TestResumeSeesAnInputsOwnSelection(t *testing.T) {
	folder := t.TempDir()
	for i, step := range []struct {
		selection *source.Selection
		skipped   int
	}{
		{&source.Selection{Limit: 2}, 0},
		{&source.Selection{Limit: 2}, 1},
		{&source.Selection{Frames: []int{1, 5}}, 0},
		{nil, 0},
		{nil, 1},
	} {
		inputs := []source.Input{{Path: footage(t), Selection: step.selection}}
		assert.Equal(t, step.skipped, writeFolder(t, folder, inputs, vidinfer.Config{}), i)
	}
}

func TestAFolderTakesARostersCameras(t *testing.T) {
	folder, roster := t.TempDir(), new(vidinfer.Roster)
	for _, name := range []string{"door", "yard", "door"} {
		roster.Add(source.Input{Path: footage(t), Name: name})
	}
	roster.Close()
	twoLiveFrames := source.Config{Live: new(true), Selection: source.Selection{Limit: 2}}
	writeFolder(t, folder, nil, vidinfer.Config{Roster: roster, Source: twoLiveFrames})
	files, err := filepath.Glob(folder + "/*.npy")
	require.NoError(t, err)
	assert.Len(t, files, 3)
	assert.FileExists(t, folder+"/yard.npy")
}

func TestPicturesKeepTheirFoldersOrder(t *testing.T) {
	folder := t.TempDir()
	const brightening = "nullsrc=s=96x64,format=gray,geq=lum=2*N"
	testclip.FFmpeg(t, "-f", "lavfi", "-i", brightening, "-frames:v", "60", folder+"/f%d.png")
	closed := new(vidinfer.Roster)
	closed.Close()
	for _, config := range []vidinfer.Config{{Jobs: 8}, {Jobs: 8, Roster: closed}, {Jobs: 4, Device: "go,go"}} {
		var levels []int
		for batch, err := range vidinfer.Tensors(t.Context(), vidinfer.Inputs(folder), small, config) {
			require.NoError(t, err)
			data, err := batch.Tensor.Map(interop.Read)
			require.NoError(t, err)
			for row := range slices.Chunk(data, len(data)/len(batch.Rows)) {
				levels = append(levels, int(row[0]))
			}
		}
		assert.Len(t, levels, 60)
		assert.IsIncreasing(t, levels)
	}
}
