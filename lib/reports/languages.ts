/** What a synthetic report can say and ask, in each of its languages. */

export const kinds = ["project", "branch", "supplier"] as const;
export type Kind = (typeof kinds)[number];

/** Each kind's numbers, with their ranges. */
export const measures = {
  project: { budget: [1000, 9999], weeks: [10, 99], volunteers: [10, 499], sites: [2, 40] },
  branch: { staff: [20, 899], vehicles: [3, 90], customers: [1000, 9999], area: [100, 999] },
  supplier: { warehouses: [2, 60], trucks: [10, 299], orders: [100, 4999], products: [20, 999] },
} as const;
export type Measure = { [K in Kind]: keyof (typeof measures)[K] }[Kind];

/** A project has a branch, and a branch a supplier. */
export type Link = Exclude<Kind, "project">;
export const linkFrom: Partial<Record<Kind, Link>> = { project: "branch", branch: "supplier" };

export type Property = Measure | Link;
export type Operation = "value" | "sum" | "difference" | "larger";

/** In a template, `{p}` is a property, `{x}` and `{y}` are subjects, and `{v}` is a value. */
export interface Wording {
  kinds: Record<Kind, string>;
  properties: Record<Property, string>;
  of: string;
  facts: string[];
  questions: Record<Operation, string[]>;
  contents: string;
  item: string;
  filler: string[];
}

const en: Wording = {
  kinds: { project: "Project", branch: "Branch", supplier: "Supplier" },
  properties: {
    budget: "budget",
    weeks: "length in weeks",
    volunteers: "volunteer count",
    sites: "site count",
    staff: "headcount",
    vehicles: "fleet size",
    customers: "customer count",
    area: "floor area",
    warehouses: "warehouse count",
    trucks: "truck count",
    orders: "order count",
    products: "product count",
    branch: "lead branch",
    supplier: "main supplier",
  },
  of: "the {p} of {x}",
  facts: ["The {p} of {x} is {v}.", "For {x}, the {p} is {v}.", "{x} gives its {p} as {v}."],
  questions: {
    value: ["What is the {p} of {x}?", "State the {p} of {x}."],
    sum: ["What is the combined {p} of {x} and {y}?", "Add up the {p} of {x} and {y}."],
    difference: ["By how much does the {p} of {x} exceed that of {y}?", "What is the gap in {p} between {x} and {y}?"],
    larger: ["Which has the larger {p}, {x} or {y}?"],
  },
  contents: "Contents",
  item: "Item",
  filler: [
    "The board reviewed these figures in the spring.",
    "Work went on as planned throughout the year.",
    "An outside auditor has checked the records.",
    "Safety training was offered to all who took part.",
    "Heavy rain caused some delays in the autumn.",
    "The outlook for next year is steady.",
  ],
};

const id: Wording = {
  kinds: { project: "Proyek", branch: "Cabang", supplier: "Pemasok" },
  properties: {
    budget: "anggaran",
    weeks: "jumlah minggu",
    volunteers: "jumlah relawan",
    sites: "jumlah lokasi",
    staff: "jumlah pegawai",
    vehicles: "jumlah kendaraan",
    customers: "jumlah pelanggan",
    area: "luas lantai",
    warehouses: "jumlah gudang",
    trucks: "jumlah truk",
    orders: "jumlah pesanan",
    products: "jumlah produk",
    branch: "cabang pelaksana",
    supplier: "pemasok utama",
  },
  of: "{p} dari {x}",
  facts: ["{p} dari {x} adalah {v}.", "Untuk {x}, {p} adalah {v}.", "{x} mencatat {p} {v}."],
  questions: {
    value: ["Berapa {p} dari {x}?", "Sebutkan {p} dari {x}."],
    sum: ["Berapa total {p} dari {x} dan {y}?", "Jumlahkan {p} dari {x} dan {y}."],
    difference: ["Berapa selisih {p} antara {x} dan {y}?"],
    larger: ["Mana yang memiliki {p} lebih besar, {x} atau {y}?"],
  },
  contents: "Daftar isi",
  item: "Uraian",
  filler: [
    "Dewan telah meninjau angka ini pada awal tahun.",
    "Pekerjaan berjalan sesuai dengan rencana.",
    "Catatan ini telah diperiksa oleh auditor dari luar.",
    "Pelatihan keselamatan diberikan untuk semua peserta.",
    "Hujan yang lebat menyebabkan beberapa penundaan.",
    "Prospek untuk tahun depan tidak berubah.",
  ],
};

const tl: Wording = {
  kinds: { project: "Proyektong", branch: "Sangay", supplier: "Tagatustos" },
  properties: {
    budget: "badyet",
    weeks: "bilang ng linggo",
    volunteers: "bilang ng boluntaryo",
    sites: "bilang ng lugar",
    staff: "bilang ng kawani",
    vehicles: "bilang ng sasakyan",
    customers: "bilang ng mamimili",
    area: "lawak ng sahig",
    warehouses: "bilang ng bodega",
    trucks: "bilang ng trak",
    orders: "bilang ng order",
    products: "bilang ng produkto",
    branch: "namamahalang sangay",
    supplier: "pangunahing tagatustos",
  },
  of: "{p} ng {x}",
  facts: ["Ang {p} ng {x} ay {v}.", "Para sa {x}, ang {p} ay {v}."],
  questions: {
    value: ["Ano ang {p} ng {x}?", "Ibigay ang {p} ng {x}."],
    sum: ["Ano ang kabuuang {p} ng {x} at {y}?", "Pagsamahin ang {p} ng {x} at {y}."],
    difference: ["Ano ang agwat sa {p} ng {x} at {y}?"],
    larger: ["Alin ang may mas malaking {p}, ang {x} o ang {y}?"],
  },
  contents: "Talaan ng nilalaman",
  item: "Aytem",
  filler: [
    "Sinuri ng lupon ang mga datos na ito sa simula ng taon.",
    "Nagpatuloy ang gawain ayon sa plano.",
    "Siniyasat ng isang awditor ang mga talaan.",
    "May pagsasanay sa kaligtasan para sa lahat ng kalahok.",
    "Nagdulot ng pagkaantala ang malakas na ulan.",
    "Matatag ang pananaw para sa susunod na taon.",
  ],
};

const vi: Wording = {
  kinds: { project: "Dự án", branch: "Chi nhánh", supplier: "Nhà cung cấp" },
  properties: {
    budget: "ngân sách",
    weeks: "số tuần",
    volunteers: "số tình nguyện viên",
    sites: "số địa điểm",
    staff: "số nhân viên",
    vehicles: "số phương tiện",
    customers: "số khách hàng",
    area: "diện tích sàn",
    warehouses: "số kho",
    trucks: "số xe tải",
    orders: "số đơn hàng",
    products: "số sản phẩm",
    branch: "chi nhánh phụ trách",
    supplier: "nhà cung cấp chính",
  },
  of: "{p} của {x}",
  facts: ["{p} của {x} là {v}.", "Đối với {x}, {p} là {v}.", "{x} có {p} là {v}."],
  questions: {
    value: ["{p} của {x} là bao nhiêu?", "Hãy cho biết {p} của {x}."],
    sum: ["Tổng {p} của {x} và {y} là bao nhiêu?", "Hãy cộng {p} của {x} và {y}."],
    difference: ["Chênh lệch {p} giữa {x} và {y} là bao nhiêu?"],
    larger: ["{x} hay {y} có {p} lớn hơn?"],
  },
  contents: "Mục lục",
  item: "Hạng mục",
  filler: [
    "Hội đồng đã xem xét các dữ liệu này vào mùa xuân.",
    "Công việc diễn ra theo kế hoạch trong cả năm.",
    "Một kiểm toán viên độc lập đã kiểm tra các hồ sơ.",
    "Những người tham gia đều được tập huấn về an toàn.",
    "Mưa lớn đã gây ra một vài chậm trễ.",
    "Triển vọng cho năm tới không thay đổi.",
  ],
};

export const wordings = { en, id, tl, vi };

export function filled(template: string, values: Partial<Record<"p" | "x" | "y" | "v", string>>): string {
  return template.replace(/\{([pxyv])\}/g, (_, key: keyof typeof values) => values[key] ?? "");
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
