package modelfile

import (
	"archive/zip"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	detrFiles = files{"model.safetensors": "w", "config.json": `{"architectures":["DetrForObjectDetection"]}`}
	timmFiles = files{"pytorch_model.bin": "w", "config.json": `{"architecture":"resnet18","pretrained_cfg":{}}`}
)

func TestExportCommandsFitTheRepository(t *testing.T) {
	for _, c := range []struct {
		reference, tag string
		files          files
		want           []string
	}{
		{"a/b", "", detrFiles, []string{"model b\n", "optimum-cli export onnx --model a/b --task object-detection b"}},
		{"a/b/model.safetensors", "", detrFiles, []string{"--model a/b --task object-detection b"}},
		{"a/b@v1", "", detrFiles, []string{
			"hf download a/b --revision v1 --local-dir b\n", "--model b --task object-detection b/onnx",
		}},
		{"a/b", "", timmFiles, []string{"pip install timm", "hf download a/b --local-dir b\n", "onnx_export"}},
		{"a/b", "ultralytics", files{"run/last.pt": "w", "run/best.pt": "w"}, []string{
			"hf download a/b run/best.pt --local-dir b\n", "yolo export model=b/run/best.pt format=onnx",
		}},
		{"a/b", "", files{"yolo11n.pt": "w"}, []string{"model b/yolo11n.onnx\n"}},
		{"a/b", "rf-detr", files{"m.pth": "w"}, []string{"rfdetr.from_checkpoint", "' b/m.pth b/m"}},
		{"a/b", "", files{"m.pth": "w"}, []string{"with the library that saved m.pth"}},
	} {
		h := newMockHub(t, c.files)
		h.push("v1", c.files)
		h.tags = []string{c.tag}
		_, err := Open(t.Context(), "hf:"+c.reference, nil)
		for _, want := range c.want {
			assert.ErrorContains(t, err, want)
		}
		for file := range h.requests {
			assert.True(t, strings.HasSuffix(file, "config.json"), "%s is downloaded", file)
		}
	}
}

func TestExportCommandsFitLocalWeights(t *testing.T) {
	checkpoint := func(pickle string) string {
		var text strings.Builder
		archive := zip.NewWriter(&text)
		member, err := archive.Create("best/data.pkl")
		require.NoError(t, err)
		_, _ = member.Write([]byte(pickle))
		require.NoError(t, archive.Close())
		return text.String()
	}
	t.Chdir(t.TempDir())
	writeFiles(t, "my detr", detrFiles)
	writeFiles(t, "timm", timmFiles)
	writeFiles(t, ".", files{
		"new.pt": checkpoint("cultralytics.nn.tasks\n"), "yolov5s.pt": checkpoint("cmodels.yolo\nModel\n"),
		"rf.pth":            checkpoint("refpoint_embed.weight"),
		"video/config.json": `{"architectures":["VideoMAEForVideoClassification"]}`, "video/model.safetensors": "w",
	})
	for name, want := range map[string]string{
		"my detr":                   "--model 'my detr' --task object-detection 'my detr/onnx'",
		"my detr/model.safetensors": "--model 'my detr' --task",
		"timm":                      "' timm",
		"video":                     "AutoModelForVideoClassification",
		"new.pt":                    "yolo export model=new.pt format=onnx",
		"yolov5s.pt":                "python yolov5/export.py --weights yolov5s.pt",
		"rf.pth":                    "' rf.pth rf",
	} {
		_, err := Open(t.Context(), name, nil)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hf download")
	}
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	words := []string{"plain/a.pt", "two words", "it's", `"$HOME"`, "a;b&c", "*", "~", "", timmProgram}
	output, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+shell(words...)).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Join(words, "\n")+"\n", string(output))
}
