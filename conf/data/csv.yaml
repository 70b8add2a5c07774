# Your recordings; see docs/recordings.md.
kind: recording
name: csv
path: null # a file, a folder or a glob
columns: null # the coordinates, as in [x,y]; null infers them, as it does the next two
time: null
id: null
rows: null # [first,end]
variable: null # the variable, dataset or sheet, as in pos or [t,pos]
axes: null # an array's axes, if not [trajectory,point,coordinate]
curves: null # how many recordings lie side by side; null infers it
missing: null # what marks a lost value, as in -9999; null finds the usual marks, and none keeps all
confidence: null # a point of lower confidence counts as missing; null is 0.6
gaps: refuse # or split or bridge, where more than 10 samples are missing
steps: null # resample each trajectory to this many steps
resample: null # or resample all to this time step
inputs: null # columns that drive the system, as in [torque]: given at every step, never predicted
shift_inputs: null # true if a row's input acts on that row's point, and not on the next
observe: null # the coordinates that a model sees, as in [0]; null is all
rank_by: dtw
scale: auto # shared for the axes of one position, else per_axis; or none
split: rotate # the seeds hold out each recording in turn; or random. See docs/splits.md
test: null # or name the recordings to score, as in [trial2,trial5]
test_rows: null # or a test record: these rows, [first,end],
test_path: null # of this file,
test_columns: null # in these columns
test_inputs: null
reserve: false # never score what tuning uses; tune sets it
