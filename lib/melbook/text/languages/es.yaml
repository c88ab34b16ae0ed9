conjunctions: y o e u ni
small words: el la los las un una de del al a en con por para que no sí si es se su mi tu yo tú él ya me te lo le eso ese esa uno hay
spelled: UE DNI ONG ADN PP EE UU OMS
abbreviations: {
  Sr.: señor, Sra.: señora, Srta.: señorita, Sres.: señores, Dr.: doctor, Dra.: doctora, Dña.: doña, Prof.: profesor,
  Lic.: licenciado, Ing.: ingeniero, Ud.: usted., Uds.: ustedes., Vd.: usted., Sto.: santo, Sta.: santa,
  EE. UU.: Estados Unidos., EEUU: Estados Unidos, RR. HH.: recursos humanos., JJ. OO.: Juegos Olímpicos., S. A.: ese a.,
  etc.: etcétera., p. ej.: por ejemplo, aprox.: aproximadamente., a. C.: antes de Cristo., d. C.: después de Cristo.,
  a. m.: a eme., p. m.: pe eme., Avda.: avenida, avda.: avenida, Av.: avenida, Pza.: plaza, dcha.: derecha., izq.: izquierda.,
  izda.: izquierda., dpto.: departamento, tel.: teléfono, tfno.: teléfono, núm.: número, pág.: página, págs.: páginas,
  Cía.: compañía., hab.: habitantes., máx.: máximo, s/n: sin número}
before numbers: {n.º: número, nº: número, n°: número, p.: página, pp.: páginas, art.: artículo, cap.: capítulo, vol.: volumen,
  fig.: figura, s.: siglo}
macros:
  SMALL: (?:de|del|a|al|en|y|o|por|para|con|que|es|son|era|fue|se|no|sobre|entre|hasta|contra|coma|más|menos|está|ha|la|las|el|los)\b
  FEMININE: (?!(?:día|mapa|problema|tema|idioma|sistema|programa|planeta|\w+ista)s?\b)(?:\w+(?:as?|[cs]ión|[cs]iones|dad|dades)|vez|veces|mujer|mujeres|noches?|calles?|partes?|clases?|flores|llaves?)\b
rewrites:
  - ['\b[Cc]/ ?(?=UPPER)', 'calle ']
  - ['(?<![\w.])(?<!\. )D\.(?= UPPER\w)', don]
  - ['(?<=\bla )(\d)\.(\d\d)\b|(?<=\blas )(\d\d?)\.(\d\d)\b', '\1\3:\2\4']
  - ['(?<=:\d\d) ?hs?\b', ' horas']
  - ['(?<=\d) ?º ?C\b', ' °C']
ordinal: \.?(?:[ºª]|er\b|ᵉʳ)
gender: masculine
cues:
  - ['(?:siglos?|capítulo|tomo|volumen|acto|fase|tipo) ROMAN', cardinal]
  - ['\b(?:el|la|del|al) ROMAN UPPER|UPPER\w+ (?-i:<(?:I{1,3}|IV|VI{0,3}|I?X)>)|<1> de MONTH', ordinal]
  - ['_\.?ª|\bla ROMAN|(?:UPPER\w+a|Isabel) ROMAN|\blas? _(?:HOUR|(?! ?\w))|\bla <1>', feminine]
  - ['_\.?(?:er|ᵉʳ)|_\.?º (?!SMALL|izq|der)(?-i:[a-zñ]{3})', masculine-adjective]
  - ['(?<!HOUR )_ (?!SMALL|por ciento)FEMININE', feminine]
  - ['(?<!HOUR )_ (?!SMALL)(?-i:[a-záéíóúñ])', masculine]
fixes: [['\bmedio(?= (?:taza|cucharad\w+|hora|docena)\b)', media]]
words from: 1000
times: ['{h}', '{h} {mm}']
decimals: 2
price: '{whole} con {cents}'
coins: {any: 'one {centavo} other {centavos}', EUR: 'one {céntimo} other {céntimos}'}
units: {L: liter, gr: gram, hs: hour}
surplus: estadounidenses?|japon\w+|rusos?|polacos?|brasileños?
phone: tel[eé]\w*|tel|tfno|móvil|llam\w+
phone group: 3
signs: {'&': y, '=': igual a, '<': menor que, '>': mayor que, +: más, ×: por, ÷: entre, ±: más o menos, §: párrafo,
  №: número, '~': aproximadamente, ≈: aproximadamente, '-': a, ':': a, /: barra, .: punto, ^: elevado a, ²: al cuadrado,
  ³: al cubo, per: por, of: de, and: y, 1/2: medio, 1/3: un tercio, 2/3: dos tercios, 1/4: un cuarto, 3/4: tres cuartos}
