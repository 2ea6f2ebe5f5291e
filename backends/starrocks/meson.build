subdir('freshness')
subdir('metadata')
subdir('relay')
