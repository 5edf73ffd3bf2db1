# The local level of nile.star, where neither deviation is known. Loupe samples
# the two of them, and for each pair integrates the hundred levels out exactly.
#
#   loupe infer examples/nile/priors.star --data examples/nile/nile.csv

level_sd = half_cauchy("level_sd", 50)  # of one year's step
noise_sd = half_cauchy("noise_sd", 200)  # of a volume around the level

level = normal("level[0]", mean = 1000, sd = 1000)
for t, volume in enumerate(data["volume"]):
    if t > 0:
        level = normal("level[%d]" % t, mean = level, sd = level_sd)
    normal("volume[%d]" % t, mean = level, sd = noise_sd, observed = volume)
