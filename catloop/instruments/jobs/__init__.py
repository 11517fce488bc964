"""Instruments whose samples are computed by jobs that outlive a step.

`workflow` works out which jobs a sample needs, and `queue` decides which to submit or stop.
`attempts` prepares one try at a job and notices its end, which `verdict` then judges. A runner
takes the attempt's folder to a machine. `instrument` joins these, and `codes` names the DFT codes.
"""
