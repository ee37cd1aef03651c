package infer_test

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/model/onnx"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func TestLabelFilesAsUsersSaveThem(t *testing.T) {
	for _, file := range [][2]string{
		{"a.txt", "cat\nrøde dog\n"},
		{"a.names", "\ufeffcat\r\nrøde dog\r\n\r\n \r\n"},
		{"a", "cat \r\trøde dog"},
		{"a.txt", "\xff\xfec\x00a\x00t\x00\n\x00r\x00\xf8\x00d\x00e\x00 \x00d\x00o\x00g\x00"},
		{"a.txt", "0 cat\n1 røde dog\n"},
		{"a.csv", "0,cat\r\n1,røde dog"},
		{"a.txt", "{0: 'cat',\n 1: 'røde dog'}"},
		{"a.json", `{"0":{"name":"cat","id":7},"1":{"name":"røde dog"},"names":["cat","røde dog"],"x":"\/\ud83d\ude00"}`},
		{"a.json", `[{"name":"cat","id":7},{"name":"røde dog"}]`},
		{"a.txt", "n01440764 cat, Felis\nn01443537 røde dog\n"},
		{"a.json", "\ufeff[\"cat\",\r\n\t\"r\\u00f8de dog\"]"},
		{"a.JSON", `{"id2label":{"1":"røde dog","0":"cat"}}`},
		{"a.json", `{"0":["n1","cat"],"1":["n2","røde dog"]}`},
		{"a.yaml", "nc: 2\r\nnames:\r\n  0: cat\r\n  1: røde dog\r\n"},
	} {
		labels, err := infer.ReadLabels(write(t, file[0], file[1]))
		require.NoError(t, err, file)
		assert.Equal(t, []string{"cat", "røde dog"}, labels, file)
	}
	for want, file := range map[string][2]string{
		"names no class": {"a.txt", "\r\n"}, "save it as UTF-8": {"a.txt", "r\xf8d"},
		`"cat" is not the index`: {"a.json", `{"cat":0}`},
		"is not the index":       {"a.json", `{"99999999999":"a"}`}, "want a list": {"a.yaml", "words"},
	} {
		path := write(t, file[0], file[1])
		_, err := infer.ReadLabels(path)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path)
	}
}

func TestOpenFindsTheModelOrSaysWhyNot(t *testing.T) {
	data, root := string(tm.Spotter(1, 32).Bytes()), t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"hub/onnx/model.onnx": {Data: []byte(data)}, "hub/onnx/model_fp16.onnx": {},
		"one/a.ONNX": {Data: []byte(data)}, "one/._a.onnx": {},
		"two/a.onnx": {}, "two/b.onnx": {}, "none/a.safetensors": {}, "none/notes.xml": {},
	}))
	for _, folder := range []string{"hub", "one"} {
		model, err := infer.Open(t.Context(), filepath.Join(root, folder), nil)
		require.NoError(t, err)
		assert.Equal(t, "images f32 [1,3,32,32]", model.Input.String())
		assert.Equal(t, []string{"spot"}, model.Labels)
	}
	for want, path := range map[string]string{
		"several models, so add the name of one: a.onnx, b.onnx": root + "/two", "no .onnx file": root + "/none",
		"export the model to ONNX": write(t, "a.pt", "PK"), "the file is empty": write(t, "a.onnx", ""),
		"not a regular file":    os.DevNull,
		"cut short":             write(t, "a.onnx", data[:len(data)/2]),
		"not an ONNX model":     write(t, "a.onnx", "<html></html>"),
		"git lfs pull":          write(t, "a.onnx", "version https://git-lfs.github.com/spec/v1\n"),
		"not an OpenVINO model": write(t, "a.xml", "<a/>"),
		"_config.json: ":        tm.Spotter(1, 32).Save(t, "preprocessor_config.json", "{"), "want hf:OWNER/REPO": "hf:../a",
	} {
		_, err := infer.Open(t.Context(), path, nil)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path)
	}
	_, err := infer.Open(t.Context(), root+"/missing.onnx", nil)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestDamagedModelsNeverCrashTheReader(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	whole, path, opened := focused(random, 1<<62).Meta("names", "{0: a}").Bytes(), write(t, "a.onnx", ""), 0
	for range 1500 {
		data := slices.Clone(whole)
		for range 1 + random.IntN(4) {
			data[random.IntN(len(data))] = byte(random.Uint32())
		}
		require.NoError(t, os.WriteFile(path, data, 0o644))
		if _, err := infer.Open(t.Context(), path, nil); err != nil {
			require.ErrorContains(t, err, path)
			continue
		}
		opened++
		_, _ = onnx.FoldFocus(path)
		_, _ = onnx.Rebatch(path, 2)
		_, _ = onnx.Half(path)
	}
	assert.Greater(t, opened, 500)
}

// The first output is listed last among the layers, as OpenVINO's own writer may do.
const ir = `<?xml version="1.0"?>
<net name="test" version="11"><layers>
<layer id="0" name="x" type="Parameter" version="opset1"><data shape="?,3,2,2" element_type="f32"/>
	<output><port id="0" precision="FP32" names="x">
		<dim>-1</dim><dim>3</dim><dim>2</dim><dim>2</dim></port></output></layer>
<layer id="1" name="n" type="Negative" version="opset1"><input><port id="0"/></input>
	<output><port id="1" precision="FP32" names="negated,other">
		<dim>-1</dim><dim>3</dim><dim>2</dim><dim>2</dim></port></output></layer>
<layer id="2" name="r" type="Relu" version="opset1"><input><port id="0"/></input>
	<output><port id="1" precision="FP32" names="same">
		<dim>-1</dim><dim>3</dim><dim>2</dim><dim>2</dim></port></output></layer>
<layer id="4" name="r/out" type="Result" version="opset1"><input><port id="0"/></input></layer>
<layer id="3" name="n/out" type="Result" version="opset1"><input><port id="0"/></input></layer>
</layers><edges>
<edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
<edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
<edge from-layer="1" from-port="1" to-layer="3" to-port="0"/>
<edge from-layer="2" from-port="1" to-layer="4" to-port="0"/>
</edges><rt_info><model_info><labels value="cat dog"/></model_info></rt_info></net>`

func TestOpenVINOsOwnFormat(t *testing.T) {
	path := write(t, "a.xml", ir)
	model, err := infer.Open(t.Context(), path, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"cat", "dog"}, model.Labels)

	b, frame := openBench(t, engines.Config{Name: "openvino", Device: "cpu"}), noise(0, 2, 2)
	red := float64(frame.Planes[0].Memory.Bytes()[0]) / 255
	for name, want := range map[string]float64{"same": red, "negated": -red} {
		outputs := results(t, b.load(t, path, infer.Config{Outputs: []string{name}}), frame)[0].Outputs
		require.Len(t, outputs, 1)
		assert.InDelta(t, want, values(outputs[0])[0], 1e-4, name)
	}
	_, err = onCPU(t).try(t, path, raw)
	assert.ErrorIs(t, err, infer.ErrEngine)
}
