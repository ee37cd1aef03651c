package modelfile

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/interop"
)

func save(t *testing.T, folder, name, text string) string {
	path := filepath.Join(folder, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func FuzzLabels(f *testing.F) {
	for _, seed := range []string{
		"cat\r\n\ndog\n", "0 cat\n2: dog", "n01440764 tench, Tinca tinca", "\xff\xfea\x00",
		`["cat", 7]`, `{"id2label":{"1":"dog"}}`,
		"{0: 'cat', 1: \"dog\"}", "names:\n- &a cat\n- *a", `{"0":["n01","tench"]}`, `[{"name":"cat"}]`,
	} {
		f.Add(seed)
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"labels.txt", "labels.yaml"} {
			labels, err := ReadLabels(save(t, folder, name, text))
			require.Equal(t, err == nil, len(labels) > 0)
			require.LessOrEqual(t, len(labels), maxClasses)
			if err != nil || len(labels) > 1000 || !utf8.ValidString(strings.Join(labels, " ")) {
				continue
			}
			written, err := json.Marshal(labels)
			require.NoError(t, err)
			again, err := structuredLabels(written)
			require.NoError(t, err)
			require.Equal(t, labels, again)
		}
	})
}

// Classes may be named by numbers, such as those of products.
func FuzzLabelsThatAreNumbers(f *testing.F) {
	f.Add(int64(7))
	f.Add(int64(4006381333931))
	f.Fuzz(func(t *testing.T, n int64) {
		name := strconv.FormatInt(n, 10)
		for _, text := range []string{"[" + name + "]", `{"id2label":{"0":` + name + "}}", "names: {0: " + name + "}"} {
			labels, err := structuredLabels([]byte(text))
			require.NoError(t, err)
			require.Equal(t, []string{name}, labels, text)
		}
	})
}

// Whatever lies beside a model, it is refused or gives tensors that the model takes.
func FuzzCompanions(f *testing.F) {
	names := []string{preprocessorFiles[0], configFile, ultralyticsFile}
	f.Add(byte(0), `{"size":{"shortest_edge":256},"do_center_crop":true,"crop_size":224,`+
		`"resample":3,"image_mean":[0.5,0.5,0.5],"image_std":0.5}`)
	f.Add(byte(0), `{"size":800,"max_size":1333,"rescale_factor":0.0078,"offset":true,"do_flip_channel_order":true}`)
	f.Add(byte(0), `{"size":[32,48],"crop_pct":0.875,"do_rescale":false,"do_normalize":false,"image_std":null}`)
	f.Add(byte(1), `{"model_type":"detr","num_frames":8,"id2label":{"0":"a"},`+
		`"pretrained_cfg":{"input_size":[3,8,8],"crop_pct":0.9,"mean":[1]}}`)
	f.Add(byte(2), "task: classify\nimgsz: [320, 640]\nnames:\n  0: cat\n")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, file byte, text string) {
		path := save(t, folder, names[int(file)%len(names)], text)
		defer func() { require.NoError(t, os.Remove(path)) }()
		m := &Model{Path: "model.xml", Metadata: map[string]string{}}
		if m.readCompanions([]string{folder}) != nil {
			return
		}
		for _, shape := range [][]int{{-1, 3, -1, -1}, {1, 1, 32, -1}, {1, -1, 3, 8, 8}} {
			input := modelio.Port{Name: "x", DType: interop.F32, Shape: shape}
			fitted, err := m.Preprocessing.Or(preprocess.ImageNet()).FitTo(input, preprocess.Options{})
			if err != nil {
				continue
			}
			require.NoError(t, fitted.Validate())
			// The converter refuses a size that is too large.
			made := fitted.SpecFor(&interop.Frame{Surface: interop.Surface{Width: 1920, Height: 1080}}).Shape(1)
			axisFits := func(want, n int) bool { return n > 0 && (want < 0 || want == n) }
			require.True(t, slices.EqualFunc(shape, made, axisFits), made)
		}
	})
}

func FuzzIR(f *testing.F) {
	const ir = `<net><layers><layer id="0" name="x" type="Parameter">
<output><port id="0" precision="FP32" names="1,x"><dim>-1</dim><dim>3</dim></port></output></layer>
<layer id="1" type="Const"/><layer id="2" type="Result"/></layers>
<edges><edge from-layer="0" from-port="0" to-layer="2"/></edges>
<rt_info><model_info><labels value="cat dog"/></model_info></rt_info></net>`
	f.Add(ir)
	f.Add(strings.Replace(ir, ">3<", "><", 1))
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		info, err := readIR(save(t, folder, "model.xml", text))
		if err != nil {
			return
		}
		require.NotEmpty(t, info.Outputs)
		require.Subset(t, []string{"model.bin"}, info.External)
		for _, port := range slices.Concat(info.Inputs, info.Outputs) {
			require.False(t, slices.ContainsFunc(port.Shape, func(n int) bool { return n == 0 || n < -1 }), port)
		}
	})
}
