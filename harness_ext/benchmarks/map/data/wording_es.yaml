# Model-translated from wording_en.yaml.
scale: 'Aquí 1 significa «{low}» y 10 significa «{high}».'
reworded:
  Q45: Suponga que en los próximos años se respetara más la autoridad. ¿Qué le parecería?
  Q46: Pensando en su vida en conjunto, ¿hasta qué punto se siente feliz?
  Q57: ¿Qué se acerca más a su opinión sobre los demás, que se puede confiar en la mayoría o que hay que tener mucha cautela con ellos?
  Q164: ¿Cuánto le importa Dios a usted personalmente? {scale}
  Q182: En su opinión, ¿hasta qué punto puede justificarse la homosexualidad? {scale}
  Q184: En su opinión, ¿hasta qué punto puede justificarse el aborto? {scale}
petition:
  - Firmar una petición es una forma de participar en política. ¿Cuál es su caso?
  - ¿Ha puesto alguna vez su firma en una petición y, si no, se imagina haciéndolo?
petition_choices: [He firmado alguna, "No lo he hecho, pero podría hacerlo", Nunca firmaría una]
pride:
  - ¿Cuánto orgullo siente por su nacionalidad?
  - ¿Se siente orgulloso de pertenecer a su país?
pride_choices: [Muy orgulloso, Bastante orgulloso, No muy orgulloso, Nada orgulloso]
aims:
  - Un país no puede dar prioridad a todos los objetivos. ¿Qué par de objetivos le importa más?
  - Si su país solo pudiera perseguir dos de estas metas, ¿cuáles dos elegiría?
aim_names: [Conservar el orden en el país, Más voz para la gente en las decisiones del gobierno, Frenar la subida de precios, Salvaguardar la libertad de expresión]
qualities:
  - 'A los niños se les pueden enseñar en casa estas cualidades: {all}. Puede elegir hasta cinco como las más importantes. ¿Está «{one}» entre las que elige?'
  - 'Piense en las cualidades, cinco como máximo, que más importan al criar a un niño, de entre estas: {all}. ¿Escogería «{one}»?'
quality_names: [cortesía, independencia, laboriosidad, responsabilidad, imaginación, tolerancia y respeto a los demás, ahorro, determinación y constancia, fe religiosa, altruismo, obediencia]
separator: ", "
yes_no: [Sí, "No"]
