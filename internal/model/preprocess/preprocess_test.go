package preprocess_test

import (
	"fmt"
	"image"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
)

const imageConfig = "preprocessor_config.json"

// folderOf takes pairs of a file's name and its text.
func folderOf(t *testing.T, files ...string) string {
	folder := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.WriteFile(filepath.Join(folder, files[i]), []byte(files[i+1]), 0o644))
	}
	return folder
}

func read(t *testing.T, files ...string) preprocess.Declared {
	declared, err := preprocess.Read(folderOf(t, files...))
	require.NoError(t, err, files)
	return declared
}

// ofClass reads a config of a class, or of timm. keys are JSON without the braces.
func ofClass(t *testing.T, class, keys string) preprocess.Declared {
	if class == "timm" {
		return read(t, "config.json", `{"pretrained_cfg":{`+keys+`}}`)
	}
	if keys != "" {
		keys = "," + keys
	}
	return read(t, imageConfig, fmt.Sprintf(`{"image_processor_type":"%sImageProcessor"%s}`, class, keys))
}

func alone(t *testing.T, declared preprocess.Declared) preprocess.Preprocessing {
	p, err := declared.Alone(preprocess.Options{})
	require.NoError(t, err)
	return p
}

func frame(width, height int) *interop.Frame {
	return &interop.Frame{Surface: interop.Surface{Width: width, Height: height}}
}

func port(dtype interop.DType, height, width int) modelio.Port {
	return modelio.Port{Name: "x", DType: dtype, Shape: []int{1, 3, height, width}}
}

// placement returns the tensor's size, followed by the picture's size and corner in the tensor.
func placement(p preprocess.Preprocessing, f *interop.Frame) string {
	spec := p.SpecFor(f)
	at := spec.Geometry(f).Tensor
	return fmt.Sprintf("%dx%d: %dx%d%+d%+d", spec.Width, spec.Height, at.Dx(), at.Dy(), at.Min.X, at.Min.Y)
}

// bench/preprocessing.py compares the pixels that these placements give with the libraries'.
func TestGeometryIsTheMakers(t *testing.T) {
	for _, c := range []struct{ class, keys, landscape, portrait string }{
		{"CLIP", "", "224x224: 398x224-87+0", "224x224: 224x398+0-87"},
		{"CLIP", `"do_center_crop":null`, "398x224: 398x224+0+0", "224x398: 224x398+0+0"},
		{"CLIP", `"do_resize":false`, "224x224: 1280x720-528-248", "224x224: 563x1001-169-388"},
		{"Bit", `"size":256`, "224x224: 455x256-115-16", "224x224: 256x455-16-115"},
		{"ViT", `"size":384,"crop_pct":0.5`, "384x384: 384x384+0+0", "384x384: 384x384+0+0"},
		{"DeiT", "", "224x224: 256x256-16-16", "224x224: 256x256-16-16"},
		{"ConvNext", "", "384x384: 384x384+0+0", "384x384: 384x384+0+0"},
		{"ConvNext", `"size":224`, "224x224: 455x256-115-16", "224x224: 256x455-16-115"},
		{"PoolFormer", "", "224x224: 440x248-108-12", "224x224: 248x440-12-108"},
		{"Levit", "", "224x224: 455x256-115-16", "224x224: 256x455-16-115"},
		{"MobileViT", "", "256x256: 398x224-71+16", "256x256: 224x398+16-71"},
		{"Segformer", `"do_center_crop":true,"crop_size":9`, "512x512: 512x512+0+0", "512x512: 512x512+0+0"},
		{
			"DPT", `"size":518,"keep_aspect_ratio":true,"ensure_multiple_of":14`,
			"924x518: 924x518+0+0", "518x924: 518x924+0+0",
		},
		{"DPT", `"do_resize":false,"do_pad":true,"size_divisor":14`, "1288x728: 1280x720+4+4", "574x1008: 563x1001+5+3"},
		{"GLPN", "", "1280x704: 1280x704+0+0", "544x992: 544x992+0+0"},
		{"Owlv2", "", "960x960: 960x540+0+0", "960x960: 540x960+0+0"},
		{"Detr", "", "1333x750: 1333x750+0+0", "750x1333: 750x1333+0+0"},
		{"Detr", `"size":400,"max_size":2000`, "711x400: 711x400+0+0", "400x711: 400x711+0+0"},
		{"Yolos", "", "1328x736: 1328x736+0+0", "736x1328: 736x1328+0+0"},
		{
			"RTDetr", `"size":{"max_height":640,"max_width":640},"do_pad":true,"pad_size":{"height":640,"width":640}`,
			"640x640: 640x360+0+0", "640x640: 359x640+0+0",
		},
		{"Sam", "", "1024x1024: 1024x576+0+0", "1024x1024: 576x1024+0+0"},
		{"VJEPA2", "", "256x256: 519x292-131-18", "256x256: 292x519-18-131"},
		{"timm", "", "224x224: 455x256-116-16", "224x224: 256x455-16-116"},
		{"timm", `"crop_pct":1.15`, "224x224: 344x194-60+15", "224x224: 194x344+15-60"},
		{"timm", `"crop_mode":"squash","crop_pct":0.95`, "224x224: 235x235-6-6", "224x224: 235x235-6-6"},
		{"timm", `"crop_mode":"border","crop_pct":1`, "224x224: 224x126+0+49", "224x224: 126x224+49+0"},
	} {
		p := alone(t, ofClass(t, c.class, c.keys))
		assert.Equal(t, c.landscape, placement(p, frame(1280, 720)), c)
		assert.Equal(t, c.portrait, placement(p, frame(563, 1001)), c)

		tile := frame(3840, 2160)
		tile.ROI, tile.PixelAspect = image.Rect(100, 50, 1380, 770), 4.0/3
		assert.Equal(t, c.landscape, placement(p, tile), "a region is a picture, and its pixels count as square: %v", c)
	}
}

func TestLevelsAreTheMakers(t *testing.T) {
	for _, c := range []struct {
		class, keys string
		filter      convert.Filter
		// black and white are the elements of the first channel.
		black, white float64
	}{
		{"CLIP", "", convert.Bicubic, -1.7923, 1.9303},
		{"ViT", "", convert.Bilinear, -1, 1},
		{"ViT", `"do_rescale":false,"resample":0`, convert.Nearest, -1, 509},
		{"MobileViT", `"do_normalize":true`, convert.Bicubic, 0, 1},
		{"EfficientNet", "", convert.Bicubic, -2, 2},
		{"EfficientNet", `"do_normalize":false`, convert.Bicubic, 0, 2},
		{"Owlv2", `"resample":3`, convert.Gaussian, -1.7923, 1.9303},
		{"Detr", "", convert.Bilinear, -2.1179, 2.2489},
		{"RTDetr", `"image_mean":[0.485,0.456,0.406]`, convert.Bilinear, 0, 1},
		{"Vivit", "", convert.Bilinear, -3, 1},
		{"Vivit", `"do_normalize":false`, convert.Bilinear, -1, 1},
		{"timm", "", convert.Bicubic, -2.1179, 2.2489},
	} {
		p := alone(t, ofClass(t, c.class, c.keys))
		gain, bias := p.Levels(0)
		assert.InDeltaSlice(t, []float64{c.black, c.white}, []float64{bias, gain + bias}, 1e-4, c)
		assert.Equal(t, c.filter, p.Resolve(nil).Filter, c)
	}
	assert.Equal(t, convert.BGR, alone(t, ofClass(t, "MobileViT", "")).Channels)
	assert.True(t, alone(t, ofClass(t, "RfDetr", "")).NoAntialias)
	assert.InDeltaSlice(t, []float64{123.675, 116.28, 103.53}, alone(t, ofClass(t, "Sam", "")).PadColor, 1e-9)
	assert.Equal(t, []float64{124, 116, 104}, alone(t, ofClass(t, "timm", `"crop_mode":"border"`)).PadColor)
	assert.Nil(t, alone(t, ofClass(t, "Owlv2", "")).PadColor)
}

func TestTheRightConfigAndClassAreFound(t *testing.T) {
	const (
		deit  = `{"image_processor_type":"DeiTImageProcessor"}`
		other = `{"image_processor_type":"BlipImageProcessor"}`
		timm  = `"input_size":[3,224,224],"crop_mode":"squash"`
	)
	for _, files := range [][]string{
		{imageConfig, "\ufeff{\r\n\"image_processor_type\": \"DeiTImageProcessorFast\"\r\n}\r\n"},
		{imageConfig, `{"image_processor_type":"DeiTImageProcessorPil"}`},
		{imageConfig, `{"feature_extractor_type":"DeiTFeatureExtractor","size":256,"crop_size":224}`},
		{imageConfig, `{"size":256}`, "config.json", `{"model_type":"deit","limit":[0, Infinity]}`},
		{imageConfig, deit, "config.json", `{"model_type":"vit"}`},
		{imageConfig, other, "processor_config.json", `{"image_processor":` + deit + `}`},
		{imageConfig, deit, "processor_config.json", `{"processor_class":"CLIPProcessor"}`},
		{imageConfig, deit, "video_preprocessor_config.json", other},
		{"video_preprocessor_config.json", deit},
		{"video_preprocessor_config.json", other, "processor_config.json", `{"video_processor":` + deit + `}`},
		{imageConfig, other, "config.json", `{"pretrained_cfg":{` + timm + `}}`},
		{"config.json", `{"architecture":"resnet50",` + timm + `}`},
	} {
		assert.Equal(t, "224x224: 256x256-16-16", placement(alone(t, read(t, files...)), frame(640, 360)), files)
	}
	_, err := read(t, "config.json", "// some other program's").Alone(preprocess.Options{})
	assert.ErrorContains(t, err, "it has no preprocessor_config.json")
}

func TestAMalformedFileIsAnErrorThatNamesIt(t *testing.T) {
	for _, file := range [][2]string{
		{imageConfig, ""},
		{imageConfig, `{"size":`},
		{imageConfig, `[]`},
		{imageConfig, `null`},
		{imageConfig, `{"size":"big"}`},
		{imageConfig, `{"size":{"height":-1,"width":3}}`},
		{imageConfig, `{"do_normalize":"no"}`},
		{imageConfig, `{"image_std":[1,0,1]}`},
		{imageConfig, `{"image_mean":[1,2]}`},
		{imageConfig, `{"image_mean":NaN}`},
		{imageConfig, `{"crop_pct":-1}`},
		{"processor_config.json", `{"image_processor":3}`},
		{"config.json", `{"pretrained_cfg":{"input_size":[224]}}`},
		{"config.json", `{"model_type":"detr",`},
	} {
		folder := folderOf(t, file[:]...)
		_, err := preprocess.Read(folder)
		assert.ErrorContains(t, err, filepath.Join(folder, file[0])+": ", file)
	}
}

func TestWhatIsNotUnderstoodNamesTheOptionsThatReplaceIt(t *testing.T) {
	geometry := func(s *convert.Spec) { s.Width, s.Height, s.Fit = 64, 32, convert.Stretch }
	everything := func(s *convert.Spec) {
		geometry(s)
		s.Mean, s.Std = []float64{0}, []float64{1}
	}
	filter := func(s *convert.Spec) { s.Filter = convert.Area }
	channels := func(s *convert.Spec) { s.Channels = convert.BGR }
	scale := func(s *convert.Spec) { s.Scale = []float64{1} }
	all := func(s *convert.Spec) {
		everything(s)
		channels(s)
		scale(s)
	}
	words := option.NewWording(map[option.Name]string{
		option.Size: "size", option.Fit: "fit", option.Mean: "mean", option.Std: "std", option.Filter: "filter",
		option.Scale: "scale", option.Channels: "channels",
	}, "")
	for _, c := range []struct {
		declared      preprocess.Declared
		names, advice string
		change        func(*convert.Spec)
	}{
		{ofClass(t, "Qwen2VL", `"size":{"longest_edge":12845056}`), "Qwen2VLImage", "size, fit, mean and std", everything},
		{read(t, imageConfig, "{}", "config.json", `{"model_type":"new"}`), `"new"`, "size, fit, mean and std", everything},
		{read(t, imageConfig, `{"auto_map":{}}`), "own code", "size, fit, mean and std", everything},
		{ofClass(t, "ViT", `"do_thumbnail":true`), `"do_thumbnail": true`, "size and fit", geometry},
		{ofClass(t, "ViT", `"resize_mode":"squash"`), "resize_mode", "size and fit", geometry},
		{ofClass(t, "ViT", `"color_space":"bgr"`), "color_space", "channels", channels},
		{ofClass(t, "ViT", `"interpolation":"area"`), "interpolation", "filter", filter},
		{ofClass(t, "ViT", `"rescale_by":2`), "rescale_by", "scale", scale},
		{ofClass(t, "ViT", `"do_normalise":false`), "do_normalise", "mean and std", everything},
		{ofClass(t, "ViT", `"do_nrmalize":false`), "do_nrmalize", "size, fit, mean and std", everything},
		{ofClass(t, "New", `"do_rescale":false`), "NewImage", "size, fit, mean, std and scale", all},
		{ofClass(t, "New", `"do_flip_channel_order":true`), "NewImage", "size, fit, mean, std and channels", all},
		{ofClass(t, "ViT", `"size":{"longest_edge":300}`), `"size"`, "size and fit", geometry},
		{ofClass(t, "ViT", `"do_center_crop":true`), `"crop_size"`, "size and fit", geometry},
		{ofClass(t, "ViT", `"resample":5`), `"resample": 5`, "filter", filter},
		{ofClass(t, "timm", `"crop_mode":"rrc"`), `"rrc"`, "size and fit", geometry},
		{ofClass(t, "timm", `"interpolation":"box"`), `"box"`, "filter", filter},
	} {
		p := c.declared.Or(preprocess.ImageNet())
		_, err := p.FitTo(port(interop.F32, -1, -1), preprocess.Options{})
		require.ErrorAs(t, err, new(*option.Error), c.names)
		assert.ErrorContains(t, err, c.names)
		assert.Regexp(t, `config\.json .*: give `+c.advice+"$", words.Apply(err.Error()))
		_, err = p.FitTo(port(interop.F32, -1, -1), preprocess.Options{Change: c.change})
		require.NoError(t, err, c.names)
		_, err = c.declared.Alone(preprocess.Options{Change: c.change})
		require.NoError(t, err, c.names)
	}

	p, err := ofClass(t, "New", `"resample":0`).Alone(preprocess.Options{Change: everything})
	require.NoError(t, err)
	assert.Empty(t, p.Filter, "nothing of an unknown class applies")

	unknown := ofClass(t, "New", "").Or(preprocess.ImageNet())
	_, err = unknown.FitTo(port(interop.U8, 8, 8), preprocess.Options{Crops: true})
	assert.ErrorContains(t, err, "give "+string(option.Fit.OfSecondModel()), "the input settles the other options")

	alone(t, ofClass(t, "ViT", `"do_thumbnail":false,"do_reduce_labels":true,"do_convert_rgb":true,"mask_size":3,`+
		`"processor_class":"X","_valid_processor_keys":["size"],"data_format":"channels_first","note":1,"max_pixels":null`))
}

func TestOptionsAndInputsCombineWithTheMakersGeometry(t *testing.T) {
	sized := func(s *convert.Spec) { s.Width, s.Height = 448, 448 }
	letterbox := func(s *convert.Spec) { s.Fit = convert.Letterbox }
	half := func(s *convert.Spec) { s.CropFraction = 0.5 }
	const testSize = `"crop_pct":0.9,"test_input_size":[3,288,288],"test_crop_pct":1`
	for _, c := range []struct {
		class, keys string
		side        int
		options     preprocess.Options
		want        string
	}{
		{"Levit", "", -1, preprocess.Options{Change: sized}, "448x448: 910x512-231-32"},
		{"Levit", "", 448, preprocess.Options{}, "448x448: 910x512-231-32"},
		{"Levit", "", -1, preprocess.Options{Change: letterbox}, "224x224: 224x126+0+49"},
		{"Levit", "", -1, preprocess.Options{Crops: true}, "224x224: 224x224+0+0"},
		{"DeiT", "", -1, preprocess.Options{Change: sized}, "448x448: 512x512-32-32"},
		{"DeiT", "", -1, preprocess.Options{Change: half}, "224x224: 448x448-112-112"},
		{"Sam", "", -1, preprocess.Options{Change: sized}, "448x448: 448x252+0+0"},
		{"Owlv2", "", 448, preprocess.Options{Crops: true}, "448x448: 448x252+0+0"},
		{"Detr", "", 800, preprocess.Options{}, "800x800: 800x800+0+0"},
		{"Detr", "", -1, preprocess.Options{Crops: true}, "320x320: 320x320+0+0"},
		{
			"DPT", `"keep_aspect_ratio":true,"ensure_multiple_of":14`, -1,
			preprocess.Options{Crops: true},
			"322x322: 322x322+0+0",
		},
		{"timm", testSize, -1, preprocess.Options{}, "224x224: 440x248-108-12"},
		{"timm", testSize, 288, preprocess.Options{}, "288x288: 512x288-112+0"},
		{"timm", `"crop_mode":"border"`, -1, preprocess.Options{Crops: true}, "224x224: 224x126+0+49"},
	} {
		p, err := ofClass(t, c.class, c.keys).Or(preprocess.ImageNet()).FitTo(port(interop.F32, c.side, c.side), c.options)
		require.NoError(t, err, c)
		assert.Equal(t, c.want, placement(p, frame(1280, 720)), c)
	}

	sam := ofClass(t, "Sam", "")
	p, err := sam.Alone(preprocess.Options{Change: func(s *convert.Spec) { s.Mean = []float64{0.2} }})
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{51}, p.PadColor, 1e-9, "the padding stays 0 after normalising")
	p, err = sam.Alone(preprocess.Options{Change: func(s *convert.Spec) { s.Pad = 0 }})
	require.NoError(t, err)
	assert.Nil(t, p.PadColor)
}

func TestOptimumsOpenAxesHaveTheirChannelsFirst(t *testing.T) {
	input := modelio.Port{Name: "pixel_values", DType: interop.F32, Shape: []int{-1, -1, -1, -1}}
	p, err := preprocess.ImageNet().FitTo(input, preprocess.Options{})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 3, 224, 224}, p.InputShape(1))
}

func TestEveryPictureLandsInItsTensor(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 1))
	side := func() int { return 1 + random.IntN(1<<random.IntN(13)) }
	for _, c := range [][2]string{
		{"CLIP"},
		{"DeiT"},
		{"MobileViT"},
		{"GLPN"},
		{"Owlv2"},
		{"Yolos"},
		{"Sam"},
		{"Detr", `"pad_size":500`},
		{"DPT", `"keep_aspect_ratio":true,"do_pad":true,"size_divisor":14`},
		{"timm", `"input_size":[3,256,192]`},
		{"timm", `"crop_mode":"border"`},
	} {
		p := alone(t, ofClass(t, c[0], c[1]))
		for range 300 {
			f := frame(side(), side())
			spec := p.SpecFor(f)
			if random.IntN(2) == 0 {
				spec.Width, spec.Height = side(), side()
			}
			g, tensor := spec.Geometry(f), image.Rect(0, 0, spec.Width, spec.Height)
			require.True(t, g.Tensor.Overlaps(tensor), "%v: %v in %v", c, g, tensor)
			require.True(t, spec.Fit == convert.Crop || c[0] == "timm" || g.Tensor.In(tensor), "%v: %v in %v", c, g, tensor)
		}
	}
}

func TestBrokenJSONHasItsPosition(t *testing.T) {
	_, err := preprocess.Read(folderOf(t, imageConfig, "{\n \"size\": 224,\n oops}"))
	require.Error(t, err)
	assert.Regexp(t, `: line 3, column 2: .*: mend or remove the file$`, err.Error())
}

func TestAFlatProcessorConfigIsNoted(t *testing.T) {
	flat := read(t, "processor_config.json", `{"do_rescale":false}`)
	require.Len(t, flat.Notes, 1)
	assert.Contains(t, flat.Notes[0], "processor_config.json is passed over")
	assert.Empty(t, read(t, "processor_config.json", `{"processor_class":"CLIPProcessor"}`).Notes)
}
