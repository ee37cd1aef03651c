package main

import (
	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
)

func addTensorFlags(j *job, flags *pflag.FlagSet) (check func() error) {
	tensor := options.AddTensor(flags)
	return func() (err error) {
		j.spec, err = tensor.Checked()
		return err
	}
}

func (c *call) tensors(j *job) error {
	return forward(c, vidinfer.Tensors(c.ctx, j.inputs, j.spec, j.Config), j.tensors)
}

func (j *job) tensors(batch *vidinfer.Batch) (event, error) {
	rows := columns{}
	for _, row := range batch.Rows {
		rows.addStamp(row.Stamp)
		rows.add("picture_boxes", corners(row.Geometry.Picture))
		rows.add("tensor_boxes", corners(row.Geometry.Tensor))
	}
	return j.batchOf(rows, batch.Tensor)
}
