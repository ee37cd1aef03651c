package main

import (
	"encoding/json"
	"errors"
	"math"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/job/sampling"
	"github.com/vidinfer/vidinfer/source"
)

// dataset holds the arguments of the calls "dataset" and "random clips". Names are bytes, since a file's name need not
// be valid text.
type dataset struct {
	Recipe vidinfer.ClipRecipe `json:"recipe"`
	// Numbers has the number of each clip of the call "random clips". The request's Inputs has each clip's video.
	Numbers []int `json:"numbers"`

	// The remaining fields are for the call "dataset", and mean what they do in source.Dataset.
	Paths       [][]byte      `json:"paths"`
	Root        []byte        `json:"root"`
	Labels      source.Labels `json:"labels"`
	LabelColumn string        `json:"label_column"`
	Classes     [][]byte      `json:"classes"`
}

// listing is the result of the call "dataset". Videos, Arguments and Labels have an item for each video.
type listing struct {
	Videos    []input    `json:"videos"`
	Arguments []int      `json:"arguments"`
	Labels    []*float64 `json:"labels"`
	// AreWhole is set if every label is a whole number.
	AreWhole bool     `json:"are_whole"`
	Classes  [][]byte `json:"classes"`
	// HasFolders is set if any video was found in a folder, and so has a place that the caller did not choose.
	HasFolders bool `json:"has_folders"`
}

// addDatasetFlags lists the videos while the request is parsed, since only that step can be left behind by Ctrl-C.
func addDatasetFlags(j *job, flags *pflag.FlagSet) (check func() error) {
	checkTensor := addTensorFlags(j, flags)
	return func() error {
		if err := checkTensor(); err != nil {
			return err
		}
		if err := j.Complete(); err != nil {
			return err
		}
		return j.listDataset()
	}
}

func (j *job) listDataset() error {
	var asked dataset
	if err := json.Unmarshal(j.Dataset, &asked); err != nil {
		return err
	}
	if j.Config.Batch != 0 {
		return errors.New("batch does not go with random clips: give the loader a batch_size")
	}
	if err := sampling.Recipe(asked.Recipe).Validate(j.Config.Source.Selection, j.spec); err != nil {
		return err
	}
	videos, classes, err := source.Dataset{
		Root: string(asked.Root), Raw: j.Config.Source.Raw != nil,
		Labels: asked.Labels, LabelColumn: asked.LabelColumn, Classes: stringsOf(asked.Classes),
	}.List(stringsOf(asked.Paths)...)
	if err != nil {
		return err
	}
	j.listing = &listing{AreWhole: true}
	var inputs []source.Input
	for _, video := range videos {
		inputs = append(inputs, video.Input)
		j.listing.add(video, j.Config.Source)
	}
	for _, class := range classes {
		j.listing.Classes = append(j.listing.Classes, []byte(class))
	}
	return j.CheckFrameRate(inputs)
}

func stringsOf(names [][]byte) (texts []string) {
	for _, name := range names {
		texts = append(texts, string(name))
	}
	return texts
}

func (l *listing) add(video source.DatasetVideo, config source.Config) {
	l.Videos = append(l.Videos, describeInput(video.Input, config))
	l.Arguments = append(l.Arguments, video.Argument)
	l.HasFolders = l.HasFolders || video.Folder != ""
	var label *float64
	if video.HasLabel {
		label = new(video.Label)
	}
	l.Labels = append(l.Labels, label)
	l.AreWhole = l.AreWhole && video.Label == math.Trunc(video.Label)
}

func (c *call) dataset(j *job) error {
	c.emit(event{Kind: "result", Value: j.listing})
	return nil
}

// randomClips emits a result or a failure for each clip, in order.
func (c *call) randomClips(j *job) error {
	var asked dataset
	if err := json.Unmarshal(j.Dataset, &asked); err != nil {
		return err
	}
	sampler, err := samplerFor(j.Config)
	if err != nil {
		return err
	}
	clips := make([]vidinfer.RandomClip, len(j.inputs))
	for i, in := range j.inputs {
		clips[i] = vidinfer.RandomClip{Input: in, Number: asked.Numbers[i]}
	}
	results, err := sampler.ReadRandomClips(c.ctx, clips, asked.Recipe, j.spec)
	for i, result := range results {
		if err := c.emitRandomClip(j, i, result); err != nil {
			c.emit(failureOf(err))
		}
	}
	return err
}

// emitRandomClip takes ownership of the result's batch.
func (c *call) emitRandomClip(j *job, place int, result vidinfer.RandomClipResult) error {
	if result.Err != nil {
		return result.Err
	}
	defer result.Batch.Tensor.Release()
	c.warn(result.Report)
	for row := range result.Batch.Rows {
		result.Batch.Rows[row].Input = place
	}
	e, err := j.tensors(result.Batch)
	if err != nil {
		return err
	}
	e.Value = map[string]any{"batch": e.Value, "flip": result.Flip}
	c.emit(e)
	return nil
}
