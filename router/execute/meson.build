sources += files(
  'answer.c',
  'answer_validity.c',
  'combine.c',
  'combine_reply.c',
  'flight.c',
  'limit.c',
  'probe.c',
  'sample.c',
)
